---
- name: Write the files of a stack
  check_mode: false
  diff: false
  block:
    - name: Write the parameters of {{ systole_stack.name }}
      ansible.builtin.copy:
        content: "{{ {'parameters': systole_stack.parameters | default({})} | to_json }}"
        dest: "{{ systole_work.path }}/{{ systole_stack.name }}.json"
        mode: "0600"
      changed_when: false
      no_log: true

    - name: Copy the templates of {{ systole_stack.name }}
      ansible.builtin.copy:
        src: "{{ systole_stack.directory }}/"
        dest: "{{ systole_work.path }}/"
        mode: "0600"
      changed_when: false
      when: systole_stack.directory is defined

    - name: Write the template of the fence devices
      ansible.builtin.template:
        src: fencing.yaml.j2
        dest: "{{ systole_work.path }}/stack.yaml"
        mode: "0600"
      changed_when: false
      when: systole_stack.directory is not defined

- name: Apply the stack {{ systole_stack.name }}
  ansible.builtin.command:
    chdir: "{{ systole_work.path }}"
    argv: >-
      {{ ['systole', 'stack', 'plan' if ansible_check_mode else 'apply', systole_stack.name, '--output=json',
          '--template', systole_stack.template | default('stack.yaml')]
         + (systole_stack.environments | default([]) + [systole_stack.name + '.json']) | map('regex_replace', '^', '--environment=') | list }}
  check_mode: false
  register: systole_applied
  changed_when: systole_applied.rc == 0 and (systole_applied.stdout | from_json).changed

---
- name: Say that there is no cluster yet on which to try the configuration
  ansible.builtin.debug:
    msg: The properties, the fence devices and the stacks would be applied once the cluster has formed
  changed_when: true
  when: ansible_check_mode and not systole_member.stat.exists

- name: Apply the properties, the fence devices and the stacks
  when: systole_own_kind != 'remote' and (systole_member.stat.exists or not ansible_check_mode)
  environment:
    SYSTOLE_REASON: Ansible
  block:
    - name: Set the properties
      ansible.builtin.command:
        argv: >-
          {{ ['systole', 'property', 'set', '--output=json'] + (['--dry-run'] if ansible_check_mode else [])
             + systole_properties.items() | map('join', '=') | map('regex_replace', '=True$', '=true')
               | map('regex_replace', '=False$', '=false') | list }}
      check_mode: false
      register: systole_set
      changed_when: >-
        systole_set.rc == 0 and ((systole_set.stdout | from_json).diff != '' if ansible_check_mode
                                 else (systole_set.stdout | from_json).message != 'Nothing to change')
      when: systole_properties | length > 0

    # The templates may hold secrets, so they stay in memory, and only while they are applied.
    - name: Make a folder for the templates
      ansible.builtin.tempfile:
        state: directory
        path: /run
        prefix: systole-ansible.
      check_mode: false
      changed_when: false
      register: systole_work

    - name: Apply the fence devices
      ansible.builtin.include_tasks: stack.yml
      vars:
        systole_stack:
          name: fencing
          parameters: "{{ lookup('template', 'fencing-secrets.yaml.j2', convert_data=false) | from_yaml }}"
      when: systole_fence_devices | length > 0

    - name: Apply the stacks
      ansible.builtin.include_tasks: stack.yml
      loop: "{{ range(systole_stacks | length) | list }}"
      loop_control: {loop_var: systole_index}
      vars:
        systole_stack: "{{ systole_stacks[systole_index] }}"
  always:
    - name: Remove the templates
      ansible.builtin.file:
        path: "{{ systole_work.path }}"
        state: absent
      check_mode: false
      changed_when: false
      when: systole_work.path is defined

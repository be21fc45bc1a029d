---
- name: Say that this host would become a node
  ansible.builtin.debug:
    msg: "{{ inventory_hostname }} would become a {{ systole_own_kind }} of {{ systole_cluster_name }}"
  changed_when: true
  when: ansible_check_mode

- name: Found the cluster
  ansible.builtin.command:
    argv: "{{ ['systole', 'cluster', 'init', systole_cluster_name] + systole_address_flag }}"
  changed_when: true
  when: not ansible_check_mode and inventory_hostname == systole_sponsor

- name: Join the cluster
  when: not ansible_check_mode and inventory_hostname != systole_sponsor
  block:
    - name: Get a token
      ansible.builtin.command:
        argv: >-
          {{ ['systole', 'cluster', 'token', '--expires=5m', '--output=json', '--reason=Ansible']
             + ([] if systole_own_kind == 'controller' else ['--' + systole_own_kind]) }}
      delegate_to: "{{ systole_sponsor }}"
      changed_when: true
      no_log: true
      register: systole_invitation

    - name: Redeem the token
      ansible.builtin.command:
        argv: "{{ ['systole', 'cluster', 'join', (systole_invitation.stdout | from_json).address, '-'] + systole_address_flag }}"
        stdin: "{{ (systole_invitation.stdout | from_json).token }}"
      changed_when: true
      failed_when: false
      no_log: true
      register: systole_join

    # The task above hides its result together with the token.
    - name: Say why the host could not join
      ansible.builtin.fail:
        msg: "{{ systole_join.stderr | default(systole_join.msg) }}"
      when: systole_join.rc != 0

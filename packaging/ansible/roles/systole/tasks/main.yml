---
- name: Bring the cluster to the state that the variables describe
  # A failure on one host must keep the others from being upgraded too.
  any_errors_fatal: true
  block:
    - name: Install what the services need
      ansible.builtin.package:
        name: "{{ systole_packages }}"
      when: systole_packages | length > 0

    - name: Find out whether this host is a node already
      ansible.builtin.stat:
        path: "{{ systole_member_file }}"
        get_checksum: false
      register: systole_member

    - name: Install or upgrade Systole, on one host at a time
      ansible.builtin.include_tasks: turn.yml
      loop: "{{ systole_ordered_hosts }}"
      loop_control: {loop_var: systole_turn}
      vars:
        systole_turn_tasks: install.yml

    - name: Form the cluster
      ansible.builtin.import_tasks: form.yml

    - name: Configure the cluster
      ansible.builtin.include_tasks: configure.yml
      when: inventory_hostname == systole_configuring_host
      vars:
        systole_configuring_host: "{{ systole_ordered_hosts | select('in', ansible_play_hosts) | first }}"

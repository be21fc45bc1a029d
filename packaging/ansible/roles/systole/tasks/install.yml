---
- name: Copy the packages
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /var/cache/systole/
    mode: "0644"
  loop: "{{ systole_package_files }}"
  register: systole_copied

# The package restarts a running agent in place, so no service moves.
- name: Install the packages
  ansible.builtin.apt:
    deb: "/var/cache/systole/{{ item.item | basename }}"
    dpkg_options: force-confold
  loop: "{{ systole_copied.results }}"
  loop_control: {label: "{{ item.item | basename }}"}
  when: item.item.endswith('.deb') and not (ansible_check_mode and item is changed)
  register: systole_deb

- name: Install the packages with dnf
  ansible.builtin.dnf:
    name: "/var/cache/systole/{{ item.item | basename }}"
    disable_gpg_check: true
  loop: "{{ systole_copied.results }}"
  loop_control: {label: "{{ item.item | basename }}"}
  when: item.item.endswith('.rpm') and not (ansible_check_mode and item is changed)
  register: systole_rpm

- name: Say where metrics are served
  ansible.builtin.lineinfile:
    path: /etc/default/systole
    regexp: ^SYSTOLE_METRICS=
    line: SYSTOLE_METRICS={{ systole_metrics }}
    create: true
    mode: "0644"
  register: systole_environment

- name: Look after the agent of a node
  when: systole_member.stat.exists
  block:
    - name: Run the agent, now and at each boot
      ansible.builtin.systemd:
        name: systole
        enabled: true
        state: "{{ 'reloaded' if systole_environment is changed else 'started' }}"
      register: systole_unit

    # Nodes that are all down come online only together, so only one that was running is waited for.
    - name: Wait until the node is online again, before the next is touched
      ansible.builtin.command: systole status --wait=30s
      changed_when: false
      register: systole_status
      until: systole_status.rc == 0
      retries: 10
      delay: 2
      when:
        - systole_deb is changed or systole_rpm is changed or systole_environment is changed
        - systole_unit.status.ActiveState in ['active', 'reloading']

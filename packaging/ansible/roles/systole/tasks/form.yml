---
# Hosts that --limit leaves out are asked too. Otherwise a new host would found a second cluster.
- name: Look for a controller that is a node already
  ansible.builtin.stat:
    path: /etc/systole/cluster.toml
    get_checksum: false
  delegate_to: "{{ item }}"
  loop: "{{ systole_ordered_hosts }}"
  when:
    - hostvars[item].systole_kind | default('controller') == 'controller'
    - ansible_play_hosts | map('extract', hostvars, ['systole_member', 'stat', 'exists']) | list is not all
  run_once: true
  register: systole_controllers

- name: Found the cluster, or join it, on one host at a time
  ansible.builtin.include_tasks: turn.yml
  loop: "{{ systole_ordered_hosts }}"
  loop_control: {loop_var: systole_turn}
  when: not systole_member.stat.exists
  vars:
    systole_turn_tasks: join.yml
    systole_members: >-
      {{ systole_controllers.results | selectattr('stat', 'defined') | selectattr('stat.exists') | map(attribute='item') | list }}
    systole_sponsor: "{{ (systole_members + systole_ordered_hosts) | first }}"

---
# Ansible runs a loop's includes in the order in which the hosts answer. So every host includes this
# file for every turn, which keeps the loop's order, and only here does one host go on alone.
- name: Take the turn of {{ systole_turn }}
  ansible.builtin.include_tasks: "{{ systole_turn_tasks }}"
  when: systole_turn == inventory_hostname

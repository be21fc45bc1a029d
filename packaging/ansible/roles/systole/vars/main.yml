---
# Controllers come first, since a witness needs two of them.
systole_ordered_hosts: >-
  {%- set ordered = [] -%}
  {%- for kind in ['controller', 'witness', 'remote'] -%}
  {%- for host in systole_hosts if hostvars[host].systole_kind | default('controller') == kind -%}
  {%- set _ = ordered.append(host) -%}
  {%- endfor -%}
  {%- endfor -%}
  {{ ordered }}
systole_own_kind: "{{ systole_kind | default('controller') }}"
systole_address_flag: "{{ ['--address', systole_address] if systole_address is defined else [] }}"
systole_member_file: "/etc/systole/{{ 'remote.credential' if systole_own_kind == 'remote' else 'cluster.toml' }}"

---
# meta/argument_specs.yml describes each variable.
systole_hosts: "{{ groups['systole'] | default(ansible_play_hosts_all) }}"
systole_package_files: []
systole_packages: []
systole_metrics: ""
systole_properties: {}
systole_fence_devices: []
systole_stacks: []

---
galaxy_info:
  role_name: systole
  author: The Systole maintainers
  description: Installs or upgrades Systole, forms the cluster, and applies fencing and stacks
  license: Apache-2.0
  min_ansible_version: "2.14"
dependencies: []

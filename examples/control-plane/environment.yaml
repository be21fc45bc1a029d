parameters:
  nodes: [node1, node2, node3]
  ipmi_addresses: [198.51.100.1, 198.51.100.2, 198.51.100.3]
  ipmi_password: change-me
  address: 192.0.2.40

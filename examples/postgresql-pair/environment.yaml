parameters:
  nodes: [node1, node2]
  ipmi_addresses: [198.51.100.1, 198.51.100.2]
  ipmi_password: change-me
  address: 192.0.2.30

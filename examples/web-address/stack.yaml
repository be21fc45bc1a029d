heat_template_version: wallaby
description: A web server behind an address that follows it from node to node.

parameters:
  address:
    type: string
    description: A free address in the nodes' network.
    default: 192.0.2.10
    constraints:
      - custom_constraint: ip_addr
  unit:
    type: string
    description: The web server's systemd unit. Disable it in systemd, so that only the cluster starts it.
    default: nginx

resources:
  web-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}

  web-server:
    type: Systole::Primitive
    properties:
      agent: {list_join: [':', [systemd, {get_param: unit}]]}
      operations:
        - {name: start, timeout: 100s}
        - {name: stop, timeout: 100s}

  web:
    type: Systole::Group
    properties:
      members: [{get_resource: web-address}, {get_resource: web-server}]

outputs:
  url:
    value: {make_url: {scheme: http, host: {get_param: address}}}

heat_template_version: wallaby
description: nginx behind an address that follows it from node to node. See docs/recipes.md.

parameters:
  address:
    type: string
    description: A free address in the nodes' network.
    default: 192.0.2.10
    constraints:
      - custom_constraint: ip_addr
  config:
    type: string
    description: nginx's configuration, which every node has.
    default: /etc/nginx/nginx.conf

resources:
  web-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}
      operations:
        - {name: monitor, interval: 10s, timeout: 20s}

  web-server:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:nginx
      params:
        configfile: {get_param: config}
        httpd: /usr/sbin/nginx
      operations:
        - {name: start, timeout: 40s}
        - {name: stop, timeout: 60s}
        - {name: monitor, interval: 5s, timeout: 30s}

  web:
    type: Systole::Group
    properties:
      members: [{get_resource: web-address}, {get_resource: web-server}]
      # A node that returns does not take the site back.
      meta: {resource-stickiness: 100}

outputs:
  url:
    value: {make_url: {scheme: http, host: {get_param: address}}}

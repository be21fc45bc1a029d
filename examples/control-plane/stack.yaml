heat_template_version: wallaby
description: Galera, Redis and RabbitMQ in bundles on three nodes, behind HAProxy and one address, with IPMI fencing. See docs/control-plane.md.

parameters:
  nodes:
    type: comma_delimited_list
    constraints:
      - length: {min: 3, max: 3}
  ipmi_addresses:
    type: comma_delimited_list
    description: The address of each node's management controller, in the order of nodes.
    constraints:
      - length: {min: 3, max: 3}
  ipmi_user: {type: string, default: admin}
  ipmi_password: {type: string, hidden: true}
  address: {type: string, constraints: [{custom_constraint: ip_addr}]}
  image: {type: string, default: 'localhost/control-plane:1'}

resources:
  fence:
    type: OS::Heat::ResourceGroup
    properties:
      count: 3
      resource_def:
        type: fence.yaml
        properties:
          index: '%index%'
          nodes: {get_param: nodes}
          addresses: {get_param: ipmi_addresses}
          user: {get_param: ipmi_user}
          password: {get_param: ipmi_password}

  role:
    type: Systole::NodeAttributes
    properties:
      node: {get_param: nodes}
      attributes: {control-plane: true}

  galera:
    type: service.yaml
    properties:
      service: galera
      image: {get_param: image}
      control_port: 3123
      settings: /etc/mysql
      data: /var/lib/mysql
      promoted: 3
      agent: ocf:heartbeat:galera
      params:
        enable_creation: true
        log: /var/log/galera.log
        wsrep_cluster_address: {list_join: ['', ['gcomm://', {list_join: [',', {get_param: nodes}]}]]}
      operations:
        - {name: start, timeout: 120s}
        - {name: stop, timeout: 120s}
        # A promotion starts the server, and may copy the whole database.
        - {name: promote, timeout: 600s}
        - {name: demote, timeout: 120s}
        - {name: monitor, interval: 10s, timeout: 60s, role: Promoted}
        - {name: monitor, interval: 3s, timeout: 60s, role: Unpromoted}

  redis:
    type: service.yaml
    properties:
      service: redis
      image: {get_param: image}
      control_port: 3124
      settings: /etc/redis
      data: /var/lib/redis
      promoted: 1
      agent: ocf:heartbeat:redis
      # After all have stopped, only the last primary is sure to have every write.
      params: {wait_last_known_master: true}
      meta: {notify: true}
      operations:
        - {name: start, timeout: 200s}
        - {name: stop, timeout: 120s}
        - {name: promote, timeout: 120s}
        - {name: demote, timeout: 120s}
        - {name: notify, timeout: 90s}
        - {name: monitor, interval: 10s, timeout: 60s, role: Promoted}
        - {name: monitor, interval: 11s, timeout: 60s, role: Unpromoted}

  rabbitmq:
    type: service.yaml
    properties:
      service: rabbitmq
      image: {get_param: image}
      control_port: 3122
      settings: /etc/rabbitmq
      data: /var/lib/rabbitmq
      agent: ocf:heartbeat:rabbitmq-cluster
      operations:
        - {name: start, timeout: 300s}
        - {name: stop, timeout: 200s}
        # Each monitor starts Erlang three times.
        - {name: monitor, interval: 60s, timeout: 120s}

  haproxy:
    type: Systole::Bundle
    properties:
      name: haproxy-bundle
      image: {get_param: image}
      replicas: 3
      container_options: network=host
      run_command: /usr/sbin/haproxy -W -db -f /etc/haproxy/haproxy.cfg
      storage_maps:
        haproxy-settings: {source-dir: /etc/control-plane/haproxy, target-dir: /etc/haproxy, options: ro}
      location_rule:
        resource_discovery: exclusive
        score: 0
        expression: [control-plane eq true]

  control-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}
      # A move breaks every client's connection, so the address stays where it is when a node returns.
      meta: {resource-stickiness: 100}

  address-with-haproxy:
    type: Systole::Colocation
    properties:
      resource: {get_resource: control-address}
      with: {get_resource: haproxy}

outputs:
  galera: {value: {make_url: {scheme: mysql, host: {get_param: address}, port: 3306}}}
  redis: {value: {make_url: {scheme: redis, host: {get_param: address}, port: 6379}}}
  rabbitmq: {value: {make_url: {scheme: amqp, host: {get_param: address}, port: 5672}}}

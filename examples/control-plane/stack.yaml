heat_template_version: wallaby
description: An OpenStack-style control plane. Galera, RabbitMQ, Redis and HAProxy run as bundles, all from service.yaml.

parameters:
  controllers: {type: comma_delimited_list}
  address: {type: string, constraints: [{custom_constraint: ip_addr}]}

resources:
  roles:
    type: Systole::NodeAttributes
    properties:
      node: {get_param: controllers}
      attributes: {galera-role: true, rabbitmq-role: true, redis-role: true, haproxy-role: true}

  defaults:
    type: Systole::OperationDefaults
    properties:
      values: {timeout: 120s}

  galera:
    type: service.yaml
    properties:
      service: galera
      nodes: {get_param: controllers}
      promoted: {yaql: {expression: $.data.len(), data: {get_param: controllers}}}
      control_port: 3123
      data: /var/lib/mysql
      agent: ocf:heartbeat:galera
      params:
        enable_creation: true
        wsrep_cluster_address: {list_join: ['', ['gcomm://', {list_join: [',', {get_param: controllers}]}]]}

  rabbitmq:
    type: service.yaml
    properties:
      service: rabbitmq
      nodes: {get_param: controllers}
      control_port: 3122
      data: /var/lib/rabbitmq
      agent: ocf:heartbeat:rabbitmq-cluster
      params:
        set_policy: 'ha-all ^(?!amq\.).* {"ha-mode":"all"}'

  redis:
    type: service.yaml
    properties:
      service: redis
      nodes: {get_param: controllers}
      promoted: 1
      control_port: 3124
      data: /var/lib/redis
      agent: ocf:heartbeat:redis
      params:
        wait_last_known_master: true

  haproxy:
    type: service.yaml
    properties:
      service: haproxy
      nodes: {get_param: controllers}
      data: /var/lib/haproxy

  api-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}

  address-with-haproxy:
    type: Systole::Colocation
    properties:
      resource: {get_resource: api-address}
      with: {get_resource: haproxy}

  address-before-haproxy:
    type: Systole::Order
    properties:
      first: {get_resource: api-address}
      then: {get_resource: haproxy}
      kind: Optional

outputs:
  bundles:
    value: [{get_resource: galera}, {get_resource: rabbitmq}, {get_resource: redis}, {get_resource: haproxy}]

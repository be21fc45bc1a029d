parameters:
  controllers: [node1, node2, node3]
  address: 192.0.2.40

parameter_defaults:
  images:
    galera: registry.example.org/mariadb:10.11
    rabbitmq: registry.example.org/rabbitmq:3.12
    redis: registry.example.org/redis:7
    haproxy: registry.example.org/haproxy:2.8

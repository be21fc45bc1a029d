# One bundle, outside any stack: systole bundle apply examples/bundle.yaml
ensure: present
name: haproxy-bundle
image: registry.example.org/haproxy:2.8
replicas: 3
container_options: network=host
storage_maps:
  haproxy-config: {source-dir: /etc/haproxy, target-dir: /usr/local/etc/haproxy, options: ro}
tries: 3
try_sleep: 5

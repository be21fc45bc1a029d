heat_template_version: wallaby
description: An NFSv4 server on two nodes, whose disks DRBD keeps alike. See docs/recipes.md.

parameters:
  address:
    type: string
    description: A free address in the nodes' network.
    default: 192.0.2.20
    constraints:
      - custom_constraint: ip_addr
  clients:
    type: string
    description: The network that may mount the export.
    default: 192.0.2.0/24
    constraints:
      - custom_constraint: net_cidr
  options:
    type: string
    description: More options for the export, as in exports(5).
    default: root_squash
    constraints:
      - allowed_pattern: '(?!(.*,)?async(,|$))[^\s,]+(,[^\s,]+)*'
        description: Options are separated by commas. async is refused, since a failover would lose acknowledged writes.

# The DRBD resource "nfs", its device and the folders under /srv/nfs are those that "prepare" and "format" make.
resources:
  nfs-drbd:
    type: Systole::Primitive
    properties:
      agent: ocf:linbit:drbd
      params:
        drbd_resource: nfs
      operations:
        - {name: start, timeout: 240s}
        - {name: stop, timeout: 100s}
        - {name: promote, timeout: 120s}
        - {name: demote, timeout: 90s}
        - {name: notify, timeout: 90s}
        - {name: monitor, interval: 20s, timeout: 60s, role: Unpromoted}
        - {name: monitor, interval: 15s, timeout: 60s, role: Promoted}

  nfs-drbd-clone:
    type: Systole::Clone
    properties:
      resource: {get_resource: nfs-drbd}
      promotable: true
      meta: {notify: true, clone-max: 2}

  nfs-files:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:Filesystem
      params: {device: /dev/drbd0, directory: /srv/nfs, fstype: ext4}
      operations:
        - {name: start, timeout: 120s}
        - {name: stop, timeout: 120s}
        - {name: monitor, interval: 30s, timeout: 120s}

  nfs-server:
    type: Systole::Primitive
    properties:
      agent: systemd:nfs-server
      operations:
        - {name: start, timeout: 120s}
        - {name: stop, timeout: 120s}
        - {name: monitor, interval: 30s, timeout: 120s}

  nfs-export:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:exportfs
      params:
        directory: /srv/nfs/export
        clientspec: {get_param: clients}
        options: {list_join: [',', [rw, sync, no_subtree_check, {get_param: options}]]}
        # The root of what NFSv4 clients see, so that no file handle depends on a node's own disk.
        fsid: 0
        rmtab_backup: none
      operations:
        - {name: start, timeout: 120s}
        - {name: stop, timeout: 120s}
        - {name: monitor, interval: 30s, timeout: 120s}

  nfs-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}
      operations:
        - {name: start, timeout: 60s}
        - {name: stop, timeout: 60s}
        - {name: monitor, interval: 30s, timeout: 60s}

  nfs-tickle:
    type: Systole::Primitive
    properties:
      agent: ocf:recipe:tickle
      params:
        ip: {get_param: address}
        port: 2049
        connections: /srv/nfs/state/connections
      operations:
        - {name: start, timeout: 120s}
        - {name: stop, timeout: 120s}
        - {name: monitor, interval: 5s, timeout: 120s}

  # The address comes after the export: a client that reached a server without it would be told that its files are stale.
  nfs:
    type: Systole::Group
    properties:
      members:
        - {get_resource: nfs-files}
        - {get_resource: nfs-server}
        - {get_resource: nfs-export}
        - {get_resource: nfs-address}
        - {get_resource: nfs-tickle}
      meta: {resource-stickiness: 100}

  nfs-with-primary:
    type: Systole::Colocation
    properties:
      resource: {get_resource: nfs}
      with: {get_resource: nfs-drbd-clone}
      with_role: Promoted

  nfs-after-promotion:
    type: Systole::Order
    properties:
      first: {get_resource: nfs-drbd-clone}
      first_action: promote
      then: {get_resource: nfs}
      then_action: start

outputs:
  mount:
    value:
      str_replace:
        template: mount -t nfs4 ADDRESS:/ /mnt
        params: {ADDRESS: {get_param: address}}

heat_template_version: wallaby
description: An NFSv4 server on two nodes, whose disks DRBD keeps alike. See docs/nfs.md.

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
  timeout:
    type: string
    description: How long any one action may take.
    default: 120s

# The DRBD resource "nfs", its device and the folders under /srv/nfs are those that "prepare" and "format" make.
# Most monitors can be rare, since Systole hears at once of a mount, a unit or an address that goes away.
resources:
  nfs-drbd:
    type: Systole::Primitive
    properties:
      agent: ocf:linbit:drbd
      params:
        drbd_resource: nfs
        # Removes the handler's constraint if the end of the resync could not, as when the cluster was out of reach just then.
        unfence_if_all_uptodate: true
      operations:
        - {name: start, timeout: {get_param: timeout}}
        - {name: stop, timeout: {get_param: timeout}}
        - {name: promote, timeout: {get_param: timeout}}
        - {name: demote, timeout: {get_param: timeout}}
        - {name: notify, timeout: {get_param: timeout}}
        # A node that has caught up gets its promotion score from this monitor.
        - {name: monitor, interval: 15s, timeout: {get_param: timeout}, role: Unpromoted}
        - {name: monitor, interval: 60s, timeout: {get_param: timeout}, role: Promoted}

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
        - {name: start, timeout: {get_param: timeout}}
        - {name: stop, timeout: {get_param: timeout}}
        - {name: monitor, interval: 60s, timeout: {get_param: timeout}}

  nfs-server:
    type: Systole::Primitive
    properties:
      agent: systemd:nfs-server
      operations:
        - {name: start, timeout: {get_param: timeout}}
        - {name: stop, timeout: {get_param: timeout}}
        - {name: monitor, interval: 60s, timeout: {get_param: timeout}}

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
        # On Debian 13's kernel the unlock also revokes NFSv4 locks, so a restart of the export alone would fail clients' writes.
        # The server's own stop frees the file system.
        unlock_on_stop: false
      operations:
        - {name: start, timeout: {get_param: timeout}}
        - {name: stop, timeout: {get_param: timeout}}
        - {name: monitor, interval: 60s, timeout: {get_param: timeout}}

  nfs-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}
      operations:
        - {name: start, timeout: {get_param: timeout}}
        - {name: stop, timeout: {get_param: timeout}}
        - {name: monitor, interval: 60s, timeout: {get_param: timeout}}

  nfs-tickle:
    type: Systole::Primitive
    properties:
      agent: ocf:recipe:tickle
      params:
        ip: {get_param: address}
        port: 2049
        connections: /srv/nfs/state/connections
      operations:
        - {name: start, timeout: {get_param: timeout}}
        - {name: stop, timeout: {get_param: timeout}}
        - {name: monitor, interval: 10s, timeout: {get_param: timeout}}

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

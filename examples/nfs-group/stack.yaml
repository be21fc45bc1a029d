heat_template_version: wallaby
description: An NFS server on shared storage. The disk, the server, the export and the address move as one.

parameters:
  device: {type: string, default: /dev/disk/by-label/nfs, description: A disk that every node can reach.}
  directory: {type: string, default: /srv/nfs}
  address: {type: string, default: 192.0.2.20, constraints: [{custom_constraint: ip_addr}]}
  clients: {type: string, default: 192.0.2.0/24, constraints: [{custom_constraint: net_cidr}]}

resources:
  nfs-disk:
    type: Systole::Primitive
    # Keep a copy of the definition if the template ever drops it.
    deletion_policy: Snapshot
    properties:
      agent: ocf:heartbeat:Filesystem
      params:
        device: {get_param: device}
        directory: {get_param: directory}
        fstype: xfs
      operations:
        - {name: start, timeout: 60s}
        - {name: stop, timeout: 60s}
        - {name: monitor, interval: 20s, timeout: 40s}

  nfs-server:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:nfsserver
      params:
        nfs_shared_infodir: {list_join: [/, [{get_param: directory}, state]]}
      operations:
        - {name: start, timeout: 40s}

  nfs-export:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:exportfs
      params:
        directory: {list_join: [/, [{get_param: directory}, export]]}
        clientspec: {get_param: clients}
        options: rw,sync
        fsid: 1
      operations:
        - {name: start, timeout: 40s}
        - {name: stop, timeout: 120s}

  nfs-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}

  nfs:
    type: Systole::Group
    properties:
      members:
        - {get_resource: nfs-disk}
        - {get_resource: nfs-server}
        - {get_resource: nfs-export}
        - {get_resource: nfs-address}
      meta:
        resource-stickiness: 1000

outputs:
  mount:
    value:
      str_replace:
        template: mount -t nfs ADDRESS:DIRECTORY/export /mnt
        params: {ADDRESS: {get_param: address}, DIRECTORY: {get_param: directory}}

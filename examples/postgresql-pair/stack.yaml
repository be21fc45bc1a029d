heat_template_version: wallaby
description: PostgreSQL with synchronous replication on two nodes, an address on the primary, and IPMI fencing. See docs/recipes.md.

parameters:
  nodes:
    type: comma_delimited_list
    constraints:
      - length: {min: 2, max: 2}
  ipmi_addresses:
    type: comma_delimited_list
    description: The address of each node's management controller, in the order of nodes.
    constraints:
      - length: {min: 2, max: 2}
  ipmi_user: {type: string, default: admin}
  ipmi_password: {type: string, hidden: true}
  address: {type: string, constraints: [{custom_constraint: ip_addr}]}
  version: {type: string, default: '15', immutable: true, description: '15 on Debian 12, and 17 on Debian 13.'}
  server_options: {type: string, default: '', description: 'More arguments for the server, such as "-c work_mem=16MB".'}

resources:
  fence:
    type: OS::Heat::ResourceGroup
    properties:
      count: 2
      resource_def:
        type: fence.yaml
        properties:
          index: '%index%'
          nodes: {get_param: nodes}
          addresses: {get_param: ipmi_addresses}
          user: {get_param: ipmi_user}
          password: {get_param: ipmi_password}

  postgresql:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:pgsql
      params:
        # "prepare" installs this.
        pgctl: {str_replace: {template: /usr/local/bin/pg_ctl-V-waiting, params: {V: {get_param: version}}}}
        # /usr/bin/psql is a Perl script that takes longer than the agent's queries do.
        psql: {str_replace: {template: /usr/lib/postgresql/V/bin/psql, params: {V: {get_param: version}}}}
        pgdata: {str_replace: {template: /var/lib/postgresql/V/main, params: {V: {get_param: version}}}}
        config: {str_replace: {template: /etc/postgresql/V/main/postgresql.conf, params: {V: {get_param: version}}}}
        logfile: {str_replace: {template: /var/log/postgresql/postgresql-V-main.log, params: {V: {get_param: version}}}}
        socketdir: /run/postgresql
        tmpdir: /var/lib/postgresql/tmp
        start_opt: {get_param: server_options}
        rep_mode: sync
        repuser: replicator
        node_list: {list_join: [' ', {get_param: nodes}]}
        # The primary lets go of a standby whose machine has not answered for 3 s. A slow disk does not count.
        primary_conninfo_opt: options=-ctcp_user_timeout=3s
        master_ip: {get_param: address}
      operations:
        - {name: start, timeout: 120s}
        - {name: stop, timeout: 120s}
        - {name: promote, timeout: 120s}
        - {name: demote, timeout: 120s}
        - {name: notify, timeout: 90s}
        - {name: monitor, interval: 4s, timeout: 60s}
        # The agent's demotion stops the server, so the standby need not wait for a stop and a start as well.
        - {name: monitor, interval: 3s, timeout: 60s, role: Promoted, on-fail: demote}

  postgresql-clone:
    type: Systole::Clone
    # Removing the stack leaves the database running.
    deletion_policy: Retain
    properties:
      resource: {get_resource: postgresql}
      promotable: true
      meta: {notify: true, clone-max: 2}

  primary-address:
    type: Systole::Primitive
    properties:
      agent: ocf:heartbeat:IPaddr2
      params:
        ip: {get_param: address}
      operations:
        - {name: monitor, interval: 10s, timeout: 20s}

  address-with-primary:
    type: Systole::Colocation
    properties:
      resource: {get_resource: primary-address}
      with: {get_resource: postgresql-clone}
      with_role: Promoted

  address-after-promotion:
    type: Systole::Order
    properties:
      first: {get_resource: postgresql-clone}
      first_action: promote
      then: {get_resource: primary-address}
      then_action: start
      symmetrical: false

  # The standby receives the primary's last writes through the address, so the address must outlast the primary.
  demotion-before-address-leaves:
    type: Systole::Order
    properties:
      first: {get_resource: postgresql-clone}
      first_action: demote
      then: {get_resource: primary-address}
      then_action: stop
      kind: Optional
      symmetrical: false

outputs:
  url:
    value: {make_url: {scheme: postgresql, host: {get_param: address}, port: 5432}}

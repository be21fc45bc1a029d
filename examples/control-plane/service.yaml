heat_template_version: wallaby
description: One service under its agent, in a bundle with a replica on each of the three nodes.

parameters:
  service: {type: string}
  image: {type: string}
  control_port: {type: number}
  settings: {type: string, description: The folder in the container from which the service reads its settings.}
  data: {type: string, description: The folder in the container that holds the service's data.}
  promoted: {type: number, default: 0}
  agent: {type: string}
  params: {type: json, default: {}}
  meta: {type: json, default: {}}
  operations: {type: json}

resources:
  inside:
    type: Systole::Primitive
    properties:
      name: {get_param: service}
      agent: {get_param: agent}
      params: {get_param: params}
      meta: {map_merge: [{container-attribute-target: host}, {get_param: meta}]}
      operations: {get_param: operations}

  bundle:
    type: Systole::Bundle
    properties:
      name: {list_join: ['-', [{get_param: service}, bundle]]}
      image: {get_param: image}
      replicas: 3
      promoted_max: {get_param: promoted}
      container_options: network=host
      network: {control_port: {get_param: control_port}}
      resource: {get_resource: inside}
      # After all have stopped, a RabbitMQ server does not finish its start until the others have begun theirs.
      meta: {ordered: false}
      storage_maps:
        map_merge:
          repeat:
            for_each: {SERVICE: [{get_param: service}]}
            template:
              SERVICE-settings: {source-dir: /etc/control-plane/SERVICE, target-dir: {get_param: settings}, options: ro}
              SERVICE-data: {source-dir: /var/lib/control-plane/SERVICE, target-dir: {get_param: data}}
      location_rule:
        resource_discovery: exclusive
        score: 0
        expression: [control-plane eq true]

outputs:
  # This makes get_resource of the whole template name the bundle.
  OS::stack_id:
    value: {get_resource: bundle}

heat_template_version: wallaby
description: One service in a bundle, with a replica on each node that has its role.

parameters:
  service: {type: string}
  nodes: {type: comma_delimited_list}
  images: {type: json, description: The image of each service. It comes from parameter_defaults.}
  data: {type: string, description: The folder of the host that holds the service's data.}
  agent: {type: string, default: '', description: 'The agent inside the container; without one, the image runs by itself.'}
  params: {type: json, default: {}}
  promoted: {type: number, default: 0}
  control_port: {type: number, default: 0}

conditions:
  managed: {not: {equals: [{get_param: agent}, '']}}

resources:
  inside:
    type: Systole::Primitive
    condition: managed
    properties:
      name: {get_param: service}
      agent: {get_param: agent}
      params: {get_param: params}
      meta: {container-attribute-target: host, notify: true}

  bundle:
    type: Systole::Bundle
    properties:
      name: {list_join: ['-', [{get_param: service}, bundle]]}
      image: {get_param: [images, {get_param: service}]}
      replicas: {yaql: {expression: $.data.len(), data: {get_param: nodes}}}
      promoted_max: {get_param: promoted}
      container_options: network=host
      options: --user=root --log-driver=journald
      network: {if: [managed, {control_port: {get_param: control_port}}]}
      resource: {if: [managed, {get_resource: inside}]}
      storage_maps:
        map_merge:
          repeat:
            for_each: {SERVICE: [{get_param: service}]}
            template:
              SERVICE-data: {source-dir: {get_param: data}, target-dir: {get_param: data}, options: rw}
              SERVICE-config: {source-dir: /etc/SERVICE, target-dir: /etc/SERVICE, options: ro}
      location_rule:
        resource_discovery: exclusive
        score: 0
        expression: [{list_join: ['', [{get_param: service}, -role eq true]]}]

outputs:
  # This makes get_resource of the whole template name the bundle.
  OS::stack_id:
    value: {get_resource: bundle}

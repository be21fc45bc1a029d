heat_template_version: wallaby
description: The fence device of one node.

parameters:
  index: {type: number}
  nodes: {type: comma_delimited_list}
  addresses: {type: comma_delimited_list}
  user: {type: string}
  password: {type: string, hidden: true}

resources:
  device:
    type: Systole::FenceDevice
    properties:
      name: {list_join: ['-', [fence, {get_param: [nodes, {get_param: index}]}]]}
      agent: fence_ipmilan
      hosts: {get_param: [nodes, {get_param: index}]}
      params:
        ip: {get_param: [addresses, {get_param: index}]}
        username: {get_param: user}
        password: {get_param: password}
        lanplus: true

heat_template_version: wallaby
parameters:
  address: {type: string, default: 192.0.2.1}
  key: {type: string, hidden: true, default: changeme}
resources:
  web:
    type: Systole::Primitive
    properties: {agent: "ocf:heartbeat:IPaddr2", params: {ip: {get_param: address}, iflabel: {get_param: key}}}
  options:
    type: Systole::Properties
    properties: {values: {tolerance: 5s}}

---
argument_specs:
  main:
    short_description: Install or upgrade Systole, form the cluster, and apply fencing and stacks
    options:
      systole_cluster_name:
        type: str
        required: true
        description: The cluster's name.
      systole_hosts:
        type: list
        elements: str
        description: All hosts of the cluster, also those that --limit leaves out. By default the group systole, or else the play's hosts.
      systole_kind:
        type: str
        choices: [controller, witness, remote]
        description: What this host is, if no controller. Set it in the inventory, where the other hosts can read it.
      systole_address:
        type: str
        description: This host's ADDRESS[:PORT][,ADDRESS...], if it is not to be found.
      systole_package_files:
        type: list
        elements: path
        description: Systole's own .deb or .rpm files, on the machine that runs Ansible, the main package first. A newer one upgrades.
      systole_packages:
        type: list
        elements: str
        description: Packages from the hosts' repositories, such as resource-agents and fence-agents.
      systole_metrics:
        type: str
        description: The ADDRESS:PORT at which this host serves Prometheus.
      systole_properties:
        type: dict
        description: Cluster properties. One that is left out stays as it is.
      systole_fence_devices:
        type: list
        elements: dict
        description: The fence devices, which become the stack "fencing".
        options:
          id: {type: str, required: true, description: The device's id.}
          agent: {type: str, required: true, description: The fence agent.}
          hosts: {type: raw, required: true, description: The node or the list of nodes that it fences.}
          params: {type: dict, description: The agent's parameters.}
          secrets: {type: dict, no_log: true, description: Those of its parameters that are secret.}
      systole_stacks:
        type: list
        elements: dict
        description: The stacks to apply, in order.
        options:
          name: {type: str, required: true, description: The stack's name.}
          directory: {type: path, required: true, description: The folder of its files, on the machine that runs Ansible.}
          template: {type: str, default: stack.yaml, description: The template in that folder.}
          environments: {type: list, elements: str, description: Environment files in that folder.}
          parameters: {type: dict, no_log: true, description: Parameters, which override the environments'.}

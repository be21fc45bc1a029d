name: systole-pacemaker-tools
arch: all
version: ${VERSION}
section: admin
maintainer: The Systole maintainers
license: Apache-2.0
description: |
  Pacemaker's tool names for Systole
  Links cibadmin, crm_mon, crm_attribute and the other tools to Systole, so that
  resource agents, pcs, crmsh and scripts work unmodified.
depends: [systole]
contents:
  - {src: links/usr/sbin/*, dst: /usr/sbin/}
  - {src: links/usr/lib/pacemaker/*, dst: /usr/lib/pacemaker/}
scripts:
  postinstall: scripts/linked.sh
  preremove: scripts/unlinking.sh
overrides:
  # pcs and crmsh depend on Debian's own tools, so those are diverted, not replaced.
  deb:
    scripts:
      preinstall: scripts/divert.sh
      postremove: scripts/undivert.sh
  rpm:
    conflicts: [pacemaker-cli, corosync]

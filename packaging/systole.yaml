name: systole
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The Systole maintainers
license: Apache-2.0
description: |
  High-availability cluster manager
  Systole keeps services running when machines fail. It does the work of
  Pacemaker, Corosync, pacemaker-remote, sbd and pcs in one program.
suggests: [resource-agents, fence-agents, systole-pacemaker-tools]
contents:
  - {src: systole, dst: /usr/sbin/systole}
  - {src: systole.service, dst: /lib/systemd/system/systole.service, packager: deb}
  - {src: systole.service, dst: /usr/lib/systemd/system/systole.service, packager: rpm}
  - {src: default, dst: /etc/default/systole, type: config|noreplace}
  - {src: manual/man/man8/*, dst: /usr/share/man/man8/}
  - {src: manual/completions/systole.bash, dst: /usr/share/bash-completion/completions/systole}
  - {src: manual/completions/_systole, dst: /usr/share/zsh/vendor-completions/_systole, packager: deb}
  - {src: manual/completions/_systole, dst: /usr/share/zsh/site-functions/_systole, packager: rpm}
  - {src: manual/completions/systole.fish, dst: /usr/share/fish/vendor_completions.d/systole.fish}
  - {src: LICENSE, dst: /usr/share/doc/systole/copyright}
scripts:
  preinstall: scripts/installing.sh
  postinstall: scripts/installed.sh
  preremove: scripts/removing.sh

#!/bin/sh
set -e
# Only on removal (dpkg says "remove", rpm says 0), never on an upgrade.
# /etc/systole and /var/lib/systole are no part of the package, and stay.
case $1 in
remove | 0) [ ! -d /run/systemd/system ] || systemctl disable --now systole.service ;;
esac

#!/bin/sh
set -e
# Only on removal (dpkg says "remove", rpm says 0), never on an upgrade.
case $1 in
remove | 0) /usr/sbin/systole compat unlink >/dev/null ;;
esac

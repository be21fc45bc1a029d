#!/bin/sh
set -e
# Only format 1 of the store has this folder. An agent that does not answer is not running, and holds nothing up.
[ -d /var/lib/systole/store/snapshots ] || exit 0
properties=$(systole property config --output json 2>/dev/null) || exit 0
echo "$properties" | grep -Eiq '"maintenance-mode": *"(true|yes|on|y|1)"' && exit 0

cat >&2 <<'END'
This upgrade converts the cluster's store, and upgraded nodes cannot work with the
others until all are done. Outside maintenance mode, they would fence one another.
  1. systole property set maintenance-mode=true --wait
  2. Install this package on every controller, one straight after the other.
  3. systole property set maintenance-mode=false
No service is touched. Later upgrades need none of this.
END
exit 1

#!/bin/sh
set -e
# The links are in place. On a controller this adds the list of nodes that pcs reads.
/usr/sbin/systole compat link >/dev/null

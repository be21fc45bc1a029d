#!/bin/sh
set -e
# The links are in place. This adds the list of nodes that pcs reads, and the folders and the unit that clients count on.
/usr/sbin/systole compat link >/dev/null

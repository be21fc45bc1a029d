#!/bin/sh
set -e
for tool in @TOOLS@; do
	dpkg-divert --quiet --package systole-pacemaker-tools --add --rename --divert "$tool.pacemaker" "$tool"
done

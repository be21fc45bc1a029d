#!/bin/sh
set -e
case $1 in
remove | abort-install | disappear)
	for tool in @TOOLS@; do
		dpkg-divert --quiet --package systole-pacemaker-tools --remove --rename --divert "$tool.pacemaker" "$tool"
	done
	;;
esac

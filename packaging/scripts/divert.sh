#!/bin/sh
set -e
for tool in @TOOLS@; do
	if [ -e "$tool.before-systole" ]; then
		# "systole compat link --force" has set Pacemaker's tool aside. The package takes that over.
		dpkg-divert --quiet --local --no-rename --remove "$tool"
		mv "$tool.before-systole" "$tool.pacemaker"
		dpkg-divert --quiet --package systole-pacemaker-tools --add --no-rename --divert "$tool.pacemaker" "$tool"
	else
		dpkg-divert --quiet --package systole-pacemaker-tools --add --rename --divert "$tool.pacemaker" "$tool"
	fi
done

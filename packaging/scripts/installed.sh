#!/bin/sh
set -e
# Members of haclient may use the cluster, and alert agents run as hacluster.
getent group haclient >/dev/null || groupadd --system haclient
getent passwd hacluster >/dev/null ||
	useradd --system --gid haclient --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin hacluster

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	# A running agent restarts in place from the new binary, and its services keep running.
	if systemctl is-active --quiet systole.service; then
		systemctl reload systole.service
	fi
fi

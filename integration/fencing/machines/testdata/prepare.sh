# Readies a machine for its later boots too: the writer, the login to the iSCSI target at $1, and softdog with the options $2.
install /mnt/writer /usr/local/bin
install -D /mnt/Writer /usr/lib/ocf/resource.d/test/Writer
echo "InitiatorName=iqn.2027-01.test:$HOSTNAME" >/etc/iscsi/initiatorname.iscsi
cat >/etc/systemd/system/hardware.service <<END
[Unit]
Before=systole.service sbd.service corosync.service console.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=modprobe softdog ${2:-}
ExecStart=modprobe -a sd_mod iscsi_tcp
ExecStart=iscsid
ExecStart=iscsiadm --mode node --login
ExecStart=sh -c 'until [ -b /dev/sda ]; do sleep 0.2; done'
[Install]
WantedBy=multi-user.target
END
# A reset loses the end of the journal, and not of the serial console.
install -D -m 644 /dev/stdin /etc/systemd/system/systole.service.d/console.conf <<<$'[Service]\nStandardOutput=journal+console'
iscsiadm --mode node --op new --portal "$1" --targetname iqn.2027-01.test:disk
systemctl mask --now logd # cluster-glue brings it, and it only takes time
systemctl enable --now hardware
sync

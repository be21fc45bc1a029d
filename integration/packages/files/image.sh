# Makes a bootable Debian in the folder $1: root.img, vmlinuz and initrd.
set -eu
work=$1.partial
root=$work/root
rm -rf "$work"
debootstrap --variant=minbase bookworm "$root" http://deb.debian.org/debian
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
mount -t proc proc "$root/proc"
install -D -m 644 /dev/stdin "$root/etc/initramfs-tools/conf.d/small" <<<'MODULES=list'
add() { DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y --no-install-recommends "$@"; }
add initramfs-tools
printf 'virtio_pci\nvirtio_blk\nvirtio_net\nvirtio_console\nsoftdog\next4\n' >>"$root/etc/initramfs-tools/modules"
add systemd systemd-sysv dbus udev kmod linux-image-cloud-amd64 docker.io iproute2 iputils-arping resource-agents busybox-static
umount "$root/proc"
rm -f "$root"/{usr/sbin/policy-rc.d,etc/dpkg/dpkg.cfg.d/unsafe-io,etc/hostname,var/cache/apt/archives/*.deb}
rm -rf "$root"/etc/systemd/system/{timers,getty}.target.wants
install -D -m 644 /dev/stdin "$root/etc/docker/daemon.json" <<<'{"bridge": "none", "iptables": false}'

mkdir -p "$root/small/bin"
cp "$root/bin/busybox" "$root/small/bin"
chroot "$root/small" /bin/busybox --install -s /bin
tar -C "$root/small" -cf "$root/busybox.tar" .

# The test's console: one base64 script a line in, its exit code and base64 output back.
# It is no network service, so it also reaches a machine that is cut off.
install -m 755 /dev/stdin "$root/usr/local/sbin/console" <<'END'
#!/bin/bash
ip link set eth0 up
ip address replace "$(sed 's/.*address=\([^ ]*\).*/\1/' /proc/cmdline)/24" dev eth0
exec <>"$(echo /dev/vport*p1)" >&0
while :; do
	read -r script || { sleep 1; continue; }
	output=$(base64 -d <<<"$script" | bash -e 2>&1)
	echo "$? $(base64 -w0 <<<"$output")"
done
END
cat >"$root/etc/systemd/system/console.service" <<'END'
[Unit]
Before=network-online.target
[Service]
ExecStart=/usr/local/sbin/console
Restart=always
KillMode=process
[Install]
WantedBy=multi-user.target
END
cat >"$root/etc/systemd/system/web.service" <<'END'
[Service]
ExecStartPre=/bin/sh -c 'mkdir -p /run/web; hostname >/run/web/index.html'
ExecStart=/bin/busybox httpd -f -h /run/web
END
chroot "$root" systemctl enable console.service

# A fence agent for the test's power switch, which ends a machine's QEMU.
install -m 755 /dev/stdin "$root/usr/sbin/fence_qemu" <<'END'
#!/bin/bash
for line in $(cat); do
	[[ $line != @(action|plug)=* ]] || declare "$line"
done
if [ "$action" = metadata ]; then
	echo '<resource-agent name="fence_qemu" shortdesc="Power switch"><parameters><parameter name="plug"><content type="string"/></parameter></parameters><actions>'
	printf '<action name="%s"/>' on off reboot status monitor metadata
	echo '</actions></resource-agent>'
	exit
fi
exec 3<>/dev/tcp/192.0.2.254/7000 || exit 1
echo "$action ${plug:--}" >&3
read -r code <&3
exit "${code:-1}"
END

mv "$root"/boot/vmlinuz-* "$work/vmlinuz"
mv "$root"/boot/initrd.img-* "$work/initrd"
mke2fs -q -t ext4 -d "$root" "$work/root.img" 3G
rm -rf "$root"
mv "$work" "$1"

# Makes, in the folder $1, what all images of the Debian release $2 share: root (a small Debian), vmlinux and initrd.
# Each instruction of a boot is emulated, so the kernel is unpacked here, and there is no udev.
set -eu
work=$1.partial
root=$work/root
rm -rf "$work"
debootstrap --variant=minbase "$2" "$root" http://deb.debian.org/debian
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y --no-install-recommends \
	systemd systemd-sysv dbus kmod iproute2 procps busybox-static zstd

package=$(chroot "$root" apt-cache depends linux-image-amd64 | awk '/Depends:/ { print $2; exit }')
release=${package#linux-image-}
chroot "$root" apt-get download "$package"
dpkg-deb --fsys-tarfile "$root/$package"_*.deb | tar -C "$root" -x --keep-directory-symlink \
	--exclude=kernel/sound --exclude=kernel/drivers/{gpu,media,iio,infiniband,staging,usb,net/wireless,net/ethernet}
chroot "$root" depmod "$release"
packed=$root/boot/vmlinuz-$release
# The header of x86's boot protocol gives the size of the setup code, and the place and size of what is packed, by xz or zstd.
field() { od -An -j $(($1)) -N "$2" -t "u$2" "$packed"; }
dd if="$packed" status=none iflag=skip_bytes,count_bytes bs=1M skip=$((($(field 0x1f1 1) + 1) * 512 + $(field 0x248 4))) \
	count=$(($(field 0x24c 4) - 4)) | chroot "$root" zstd --decompress >"$work/vmlinux"
rm -f "$root"/{"$package"_*.deb,boot/*,etc/hostname,var/cache/apt/archives/*.deb}

initrd=$work/initrd.d
mkdir -p "$initrd"/{dev,root}
cp "$root/bin/busybox" "$initrd"
{
	echo '#!/busybox sh'
	chroot "$root" modprobe -S "$release" --show-depends -a \
		virtio_pci virtio_blk virtio_net virtio_console crc32c_generic ext4 9pnet_virtio 9p |
		awk '$1 == "insmod" && !/crc32c-intel/ && !seen[$2]++ { print $2 }' |
		while read -r module; do
			name=$(basename "$module" .xz)
			chroot "$root" zstd --decompress --force --stdout "$module" >"$initrd/$name"
			echo "/busybox insmod /$name"
		done
	cat <<'END'
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /root
/busybox mount -t 9p -o ro,msize=512000 share /root/mnt
/busybox ip link set eth0 up
/busybox ip address add "$address/24" dev eth0
exec /busybox switch_root /root /sbin/init
END
} | install -m 755 /dev/stdin "$initrd/init"
(cd "$initrd" && find . | ./busybox cpio -o -H newc) >"$work/initrd"
rm -r "$initrd"

# The test's console: one base64 script a line in, its exit code and base64 output back.
# It is no network service, so it also reaches a machine that is cut off.
install -m 755 /dev/stdin "$root/usr/local/sbin/console" <<'END'
#!/bin/bash
exec <>"$(echo /dev/vport*p1)" >&0
while :; do
	read -r script || { sleep 1; continue; }
	output=$(base64 -d <<<"$script" | bash -e 2>&1)
	echo "$? $(base64 -w0 <<<"$output")"
done
END
cat >"$root/etc/systemd/system/console.service" <<'END'
[Service]
ExecStart=/usr/local/sbin/console
Restart=always
KillMode=process
[Install]
WantedBy=multi-user.target
END
chroot "$root" systemctl enable console.service
chroot "$root" systemctl mask getty.target timers.target modprobe@.service e2scrub_reap.service ldconfig.service \
	systemd-{logind,random-seed,pstore,binfmt,sysusers,update-utmp,update-utmp-runlevel,journal-catalog-update}.service \
	kmod-static-nodes.service systemd-tmpfiles-setup-dev.service dev-{hugepages,mqueue}.mount sys-kernel-{debug,tracing}.mount
rm "$root"/lib/systemd/system-generators/*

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
mv "$work" "$1"

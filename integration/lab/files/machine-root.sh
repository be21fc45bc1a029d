# Makes the Debian system that a lab's machines boot, in the folder $1: of the release $2, with the
# packages that follow. No registry is needed: the images under /images are made from the same packages.
set -eu
root=$1.partial release=$2
rm -rf "$root"
debootstrap --variant=minbase "$release" "$root" http://deb.debian.org/debian
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
add() { DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y --no-install-recommends "$@"; }
mkdir "$root/images"

# This image has nothing of the cluster's: no agents, no tools.
add redis-server procps
tar -C "$root" -cf "$root/images/redis.tar" --exclude=./images --exclude='./var/cache/*' --exclude='./var/lib/apt' \
	--exclude=./var/lib/dpkg --exclude='./usr/share/*' --exclude=gconv --exclude=perl-base --exclude='*apt*' --exclude='./dev/*' .

add systemd systemd-sysv dbus docker.io podman crun iproute2 iptables resource-agents busybox-static "${@:3}"
mkdir -p "$root/small/bin"
cp "$root/bin/busybox" "$root/small/bin"
chroot "$root/small" /bin/busybox --install -s /bin
tar -C "$root/small" -cf "$root/images/busybox.tar" .
rm -rf "$root"/{small,var/cache/apt/archives/*.deb}

# A machine boots into next to nothing, and leaves the kernel's settings alone.
rm -rf "$root"/etc/systemd/system/*.wants
for unit in systemd-{sysctl,binfmt,modules-load,logind,random-seed,pstore}.service proc-sys-fs-binfmt_misc.automount \
	systemd-journald-audit.socket getty.target sys-kernel-{config,debug,tracing}.mount dev-hugepages.mount sys-fs-fuse-connections.mount; do
	ln -s /dev/null "$root/etc/systemd/system/$unit"
done
rm -f "$root"/etc/{hostname,machine-id}
touch "$root/etc/machine-id"
install -D -m 644 /dev/stdin "$root/etc/docker/daemon.json" <<<'{"live-restore": true}'
mv "$root" "$1"

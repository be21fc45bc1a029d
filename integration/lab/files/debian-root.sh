# Makes a Debian system in the folder $1, of the release $2, with the packages that follow and those that a node needs.
set -eu
folder=$1 release=$2 root=$1.partial
shift 2
rm -rf "$root"
debootstrap --variant=minbase "$release" "$root" http://deb.debian.org/debian
echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y --no-install-recommends iproute2 nftables procps "$@"
rm -f "$root"/var/cache/apt/archives/*.deb
mv "$root" "$folder"

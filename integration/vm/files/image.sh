# Makes the disk image $1 from the base $2, with the script $3 run in it after the packages $4... are installed.
set -eu
image=$1 base=$2 prepare=$3
shift 3
root=$image.root
rm -rf "$root" "$image.partial"
cp -a "$base/root" "$root"
mount -t proc proc "$root/proc"
DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y --no-install-recommends "$@"
chroot "$root" bash -ec "$prepare"
umount "$root/proc"
rm -f "$root"/{usr/sbin/policy-rc.d,etc/dpkg/dpkg.cfg.d/unsafe-io,var/cache/apt/archives/*.deb}
mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$image.partial" 4G
rm -rf "$root"
mv "$image.partial" "$image"

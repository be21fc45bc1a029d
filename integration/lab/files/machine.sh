# The first process of a node that boots its own systemd, which runs one level further in.
# Arguments: the node's name, the lab's folder, the capabilities to drop, and the node's
# address on each network. $system is the Debian system to boot.
set -eu
node=$1 lab=$2 dropped=$3
shift 3

mount --make-rprivate /
mount -t proc proc /proc
echo "$node" >/proc/sys/kernel/hostname
cd "$lab/$node"
mkdir -p root disk work cgroups docker containers
mount -t overlay -o "lowerdir=$lab/files:$system,upperdir=disk,workdir=work" overlay root
mkdir -p root/var/lib/{docker,containers}
mount --bind "$lab" root/mnt
# An overlay cannot hold another overlay's layers.
mount --bind docker root/var/lib/docker
mount --bind containers root/var/lib/containers

# A /dev of its own, so that the host's watchdog and disks are out of reach.
mount -t tmpfs -o mode=755 tmpfs root/dev
cp -a /dev/{null,zero,full,random,urandom,tty} root/dev
mkdir root/dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts root/dev/pts
ln -s pts/ptmx root/dev
mount -t sysfs -o ro sysfs root/sys
mount -t tmpfs tmpfs root/tmp

mount -t cgroup2 cgroup2 cgroups
cgroup=$PWD/cgroups$(sed -n 's/^0:://p' /proc/self/cgroup)/${lab##*/}-$node
mkdir -p "$cgroup"

read -r _ # the cables are in
link=0
for address; do
	ip address add "$address/24" dev eth$link
	ip link set eth$link up
	link=$((link + 1))
done
ip link set lo up

(
	echo 0 >"$cgroup/cgroup.procs"
	cd root
	exec unshare --mount --cgroup --pid --fork sh -ec '
		mount -t proc proc proc
		mount --bind proc/sys/net proc/sys/net
		mount --rbind -o ro proc/sys proc/sys
		[ ! -e proc/sysrq-trigger ] || mount --bind -o ro dev/full proc/sysrq-trigger
		mount -t cgroup2 cgroup2 sys/fs/cgroup
		pivot_root . .
		umount -l .
		cd /
		mount --make-rshared /
		exec env -i container=lab setpriv --bounding-set "$0" /sbin/init' "$dropped"
) </dev/null >&2 &
disown

echo up
read -r _ || true # the power is cut
# The links go down first, so that no peer learns of the end from a closed socket.
for ((link--; link >= 0; link--)); do ip link set eth$link down; done
kill -KILL -1
echo "$EPOCHREALTIME off - $node" >>"$lab/journal"
until grep -q 'populated 0' "$cgroup/cgroup.events"; do sleep 0.01; done
find "$cgroup" -depth -type d -delete
echo down

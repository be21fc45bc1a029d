# Boots a node, and stays as process 1 of its namespaces. Its input and output lead to the
# test: see PowerOn in node.go.
# Arguments: the node's name, the lab's folder, the capabilities to drop, and the
# node's address on each network.
set -eu
node=$1 lab=$2 dropped=$3
shift 3

mount --make-rprivate /
mount -t proc proc /proc
echo "$node" >/proc/sys/kernel/hostname
mount --bind "$lab" /mnt

# A /dev of its own, so that the host's watchdog and disks are out of reach.
dev=/mnt/$node/dev
mkdir -p "$dev"
mount -t tmpfs -o mode=755 tmpfs "$dev"
cp -a /dev/{null,zero,full,random,urandom,tty} "$dev"
mkdir -m 1777 "$dev"/{shm,pts}
mount -t devpts -o newinstance,ptmxmode=666 devpts "$dev/pts"
ln -s pts/ptmx /proc/self/fd "$dev"
ln -s fd/0 "$dev/stdin"
ln -s fd/1 "$dev/stdout"
ln -s fd/2 "$dev/stderr"
mount --move "$dev" /dev

# The kernel's settings are the host's, apart from those of the node's network.
mount -t sysfs -o ro sysfs /sys
mount --bind /proc/sys/net /proc/sys/net
mount --rbind -o ro /proc/sys /proc/sys
[ ! -e /proc/sysrq-trigger ] || mount --bind -o ro /dev/full /proc/sysrq-trigger

# The node's disk holds what it changes in the lab's files, which lie over those of the host or of $system.
on_disk() {
	mkdir -p /mnt/{files,"$node"/disk,"$node"/work}"$1"
	mount -t overlay -o "lowerdir=/mnt/files$1:$system$1,upperdir=/mnt/$node/disk$1,workdir=/mnt/$node/work$1" overlay "$1"
}
on_disk /etc
on_disk /usr
on_disk /var/lib
on_disk /var/log
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /tmp
mkdir -m 1777 /run/lock /run/resource-agents

read -r _ # the cables are in
link=0
for address; do
	printf 'address add %s/24 dev eth%d\nlink set eth%d up\n' "$address" $link $link
	link=$((link + 1))
done | ip -batch -
ip link set lo up

# The links go down first, so that no peer learns of the end from a closed socket.
exec setpriv --bounding-set "$dropped" bash -c '
	echo up
	read -r _ # the power is cut
	ip link set group default down
	kill -KILL -1
	echo "$EPOCHREALTIME off - $HOSTNAME" >>/mnt/journal
	echo down
'

# Serves the disk $1 at the address $2, with the kernel's iSCSI target, to any initiator.
modprobe -a target_core_iblock iscsi_target_mod
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
mkdir -p /var/target/pr
store=/sys/kernel/config/target/core/iblock_0/disk
group=/sys/kernel/config/target/iscsi/iqn.2027-01.test:disk/tpgt_1
mkdir -p $store $group/lun/lun_0 "$group/np/$2:3260"
echo "udev_path=$1" >$store/control
echo 1 >$store/enable
ln -s $store $group/lun/lun_0/disk
echo 0 | tee $group/attrib/{authentication,demo_mode_write_protect}
echo 1 | tee $group/attrib/{generate_node_acls,cache_dynamic_acls} $group/enable

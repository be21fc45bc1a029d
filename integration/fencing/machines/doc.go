// Package machines tests fencing in virtual machines, with the tag "long": the kernel's
// softdog, a disk on iSCSI, SCSI reservations, and Pacemaker with sbd beside Systole.
package machines

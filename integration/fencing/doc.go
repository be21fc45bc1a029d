// Package fencing tests whole clusters with fence devices that mislead, with
// real management boards' software, and with watchdogs and shared disks.
package fencing

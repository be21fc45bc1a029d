// Package membership tests whole clusters as their controllers come and go:
// pairs, witnesses, failing disks, changes of the controllers and of the key,
// backups and upgrades.
package membership

// Package network tests whole clusters on networks that are slow, lossy or partly
// blocked, and beside machines that claim a node's name.
package network

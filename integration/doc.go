// Package integration tests whole clusters of namespace nodes under faults:
// failover, fencing, restarts, remote nodes and seeded chaos.
package integration

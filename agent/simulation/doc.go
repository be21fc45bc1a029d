// Package simulation has only tests. They run whole clusters under seeded
// schedules of faults, in simulated time, and check the safety promises after
// every step and recovery at the end.
//
// The mind, controller, fencer, liveness monitor, ledger, attribute table,
// executor's history rules, watchdog keeper, pair's state machine and scheduler
// are the real ones. The network, Raft and the store, the machines and their agents are models.
package simulation

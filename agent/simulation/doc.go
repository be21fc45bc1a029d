// Package simulation has only tests. They run whole clusters under seeded
// schedules of faults, in simulated time, and check the safety promises after
// every step and recovery at the end.
//
// All of agent/core is the real code, and so are the attribute table, the rules of
// the executor's history and the scheduler. The disk, the network, the machines
// and their resource agents are models.
package simulation

package liveness

// Identity names one run of the agent. Its boot and incarnation only ever grow.
type Identity struct {
	Boot uint64
	// Incarnation changes whenever the agent starts, within a boot too.
	Incarnation uint64
	// Machine tells the machine from a copy of it. It is not stored, since a copy would inherit it.
	Machine uint64
}

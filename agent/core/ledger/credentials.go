package ledger

// Revoke revokes a remote node's credentials below a generation.
type Revoke struct {
	Node       string
	Generation uint64
}

func (s *State) revoke(c Revoke) {
	s.Generations = own(s.Generations)
	s.Generations[c.Node] = max(s.Generations[c.Node], c.Generation)
}

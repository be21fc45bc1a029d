package core

import (
	"time"

	"systole/agent/core/pair"
)

// advanceHalf does what half of a pair does outside its store: it tells
// the store what the node sees, and, while elected, has the work weighed.
func (n *Node) advanceHalf(in Input, out *Output) {
	if in.Partner != "" || n.wasPaired {
		out.Surroundings = n.surroundings(in)
	}
	n.wasPaired = in.Partner != ""
	c, w := n.Elected(), &n.World
	if in.Partner != "" && c != nil && n.scales.Due(in.Now, in.Ledger, len(out.Events) > 0) {
		out.Weighing = &pair.Weighing{
			Self: n.self, Peer: in.Partner, Term: c.Term(), Wall: w.Wall, Ledger: w.Ledger, Config: w.Config, Status: c.Status(),
		}
	}
}

func (n *Node) surroundings(in Input) *pair.Surroundings {
	w := &n.World
	s := &pair.Surroundings{
		Wall: in.Wall, Other: in.Peers.Peer(in.Partner), Timing: in.Peers.Timing,
		Options: w.Options, Revision: in.Ledger.Config().Number, Result: n.Result,
	}
	if w.Policy != nil && !in.Leading && s.PeerIsOverdue(in.Ledger.Members[in.Partner]) {
		s.Devices = pair.DevicesOf(w.World, in.Partner)
		s.Slowest = in.SlowestDevice
	}
	return s
}

// Weighed ends the last Output.Weighing. An error means that its command was not committed.
func (n *Node) Weighed(now time.Duration, err error) { n.scales.Done(now+n.Timing().Interval(), err) }

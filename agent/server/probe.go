package server

import (
	"context"
	"fmt"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"systole/internal/api"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/internal/wire"
)

// probeNewcomer is the part of the checks on a joining machine that each controller does.
var probeNewcomer = api.Method[probeRequest, api.None]{Name: "probe-newcomer", Right: api.RightAdmin, Repeatable: true}

type probeRequest struct {
	Node string
	// Addresses are HOST:PORT, one for each link.
	Addresses []string
	// Nonce is empty for a remote node, which needs no UDP.
	Nonce string
}

// probePatience is how long one probe may take.
const probePatience = 5 * time.Second

// probeFromAll has each controller that runs try each of a machine's links.
func (s *Server) probeFromAll(ctx context.Context, caller api.Caller, request probeRequest) error {
	var probing errgroup.Group
	for _, peer := range s.Heartbeats.View().Peers {
		// A witness never connects to a remote node.
		if peer.Name != s.Self && !peer.Reachable() || peer.Witness && request.Nonce == "" {
			continue
		}
		probing.Go(func() error {
			if _, err := probeNewcomer.Call(ctx, s.Peer(peer.Name, caller), request); err != nil {
				return api.Errorf(api.CodeInvalid, "between %s and %s: %v", peer.Name, request.Node, err)
			}
			return nil
		})
	}
	return probing.Wait()
}

func (s *Server) probeNewcomer(ctx context.Context, _ api.Caller, request probeRequest) (api.None, error) {
	self, _ := settings.Find(s.Store.View().Controllers, s.Self)
	own := self.MeshAddresses()
	for link, address := range request.Addresses {
		streamCtx, cancel := context.WithTimeout(ctx, probePatience)
		err := wire.ProbeStream(streamCtx, address)
		cancel()
		if err == nil && request.Nonce != "" && len(own) > 0 {
			err = s.probeDatagrams(ctx, address, wire.Probe{Nonce: request.Nonce, ReplyTo: own[min(link, len(own)-1)]})
		}
		if err != nil {
			return api.None{}, err
		}
	}
	return api.None{}, nil
}

func (s *Server) probeDatagrams(ctx context.Context, address string, probe wire.Probe) error {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	probe.Size = wire.SmallProbe
	if !s.comesBack(ctx, conn, probe) {
		return fmt.Errorf("UDP does not pass, to %s or back to %s; open both ports", address, probe.ReplyTo)
	}
	probe.Size = wire.LargeProbe
	if !s.comesBack(ctx, conn, probe) {
		return fmt.Errorf("small UDP packets pass, but those of %d bytes are lost; check the MTU of each interface on the way",
			probe.Size)
	}
	return nil
}

// comesBack sends a probe again and again, and reports whether it arrives at this node's gossip port in time.
func (s *Server) comesBack(ctx context.Context, conn net.Conn, probe wire.Probe) bool {
	arrived := make(chan struct{}, 1)
	s.joins.awaited.Store(probe, arrived)
	defer s.joins.awaited.Delete(probe)
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	for ctx.Err() == nil {
		_, _ = conn.Write(probe.Marshal()) // One that cannot be sent does not arrive.
		select {
		case <-arrived:
			return true
		case <-time.After(100 * time.Millisecond):
		}
	}
	return false
}

// Probed takes a datagram that claims to be a probe. It never blocks.
func (s *Server) Probed(packet []byte) {
	probe, _ := wire.ParseProbe(packet)
	if arrived, awaited := s.joins.awaited.Load(probe); awaited {
		wake.Nudge(arrived.(chan struct{}))
	}
}

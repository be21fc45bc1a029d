// Package remote is the agent of a remote or guest node: an executor, the links
// over which controllers drive it, and a local socket whose calls go to them.
// It has no Raft and no gossip, and decides nothing.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"systole/agent/boot"
	"systole/agent/core/ledger"
	"systole/agent/guard"
	"systole/agent/nodecalls"
	"systole/agent/session"
	"systole/executor"
	"systole/executor/cgroup"
	"systole/executor/secrets"
	"systole/internal/api"
	"systole/internal/logbook"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/proxy"
)

// Config is what a remote's agent needs.
type Config struct {
	Root    paths.Root
	Version string
	Logger  *slog.Logger
	// Book, if set, is the log that controllers may read.
	Book *logbook.Book
	// Leave asks the agent to have its resources moved away, and then to end.
	Leave <-chan struct{}
	// Ready, if set, is called once the agent listens.
	Ready func()
	// Agents is [executor.Config.Agents].
	Agents executor.Driver
}

// Run is the agent. It returns nil once it has left, or once the context ends,
// which leaves all services running for the next agent to find.
func Run(ctx context.Context, config Config) error {
	for {
		if err := runBoot(ctx, config); !errors.Is(err, errBehind) {
			return err
		}
	}
}

var errBehind = errors.New("the cluster knows a later boot of this node")

func runBoot(ctx context.Context, config Config) error {
	self, err := settings.LoadRemote(config.Root)
	if err != nil {
		return err
	}
	name, log := self.Credential.Name, config.Logger
	claim, err := boot.Begin(config.Root, log)
	if err != nil {
		return err
	}
	defer claim.Release() //nolint:errcheck // closing the lock's file loses nothing

	node := &session.Node{
		Arrival: ledger.Arrival{Node: name, Boot: claim.Boot, Incarnation: claim.Incarnation, Remote: true}, Version: config.Version,
	}
	calls, book, cgroups := api.Mux{}, cmp.Or(config.Book, logbook.New(config.Root)), cgroup.Own(config.Root)
	nodecalls.Node{Name: name, Root: config.Root, Boot: claim.Boot, Book: book, Cgroups: cgroups}.Handle(calls)
	guarding := &guarding{Remote: guard.NewRemote(name, claim.Boot, config.Root, log)}
	guarding.Handle(calls)
	behind := make(chan uint64, 1)
	links := proxy.NewServer(proxy.ServerConfig{
		Credential: self.Credential, Boot: claim.Boot, Logger: log,
		Session: nodecalls.Split(calls, func(ctx context.Context, conn net.Conn) {
			log.Debug("session ended", "error", guarding.serve(ctx, conn, *node))
		}),
		Behind: func(boot uint64) {
			select {
			case behind <- boot:
			default:
			}
		},
		Renewed: func(content []byte) {
			if err := settings.SaveCredential(config.Root, content); err != nil {
				log.Warn("cannot save the renewed credential; it lasts until the agent restarts", "error", err)
			}
		},
	})
	keeper := secretKeeper{secrets.In(config.Root), links, log}
	api.StoreSecret.Handle(calls, keeper.store)
	node.Executor, err = executor.New(executor.Config{
		FetchSecrets: keeper.fetch, Cgroups: cgroups,
		Node: name, Root: config.Root, Boot: claim.Boot, Logger: log, Agents: config.Agents, Ran: book.Ran,
		GuestCredential: func(ctx context.Context, guest string) ([]byte, error) {
			return api.GuestCredential.Call(ctx, links, guest)
		},
	})
	if err != nil {
		return err
	}
	listener, err := settings.ListenConfig().Listen(ctx, "tcp", self.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen for controllers: %w", err)
	}
	defer listener.Close()
	local, err := api.ListenLocal(config.Root.Socket())
	if err != nil {
		return err
	}

	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks.Go(func() { node.Executor.Run(ctx) })
	tasks.Go(func() { guarding.Run(ctx, guarding.promises.Set) })
	tasks.Go(func() { guarding.releaseWhenDismissed(ctx, links, node.Executor, log) })
	tasks.Go(func() { links.Serve(ctx, listener) })
	tasks.Go(func() { api.ServeLocal(ctx, local, name, forTools(links)) })
	log.Info("waiting for a controller", "node", name, "listen", self.Listen)
	if config.Ready != nil {
		config.Ready()
	}
	select {
	case <-ctx.Done():
	case known := <-behind:
		// A guest keeps no count of its boots, and its host's clock may be behind the last host's.
		log.Info("numbering this boot anew", "cause", errBehind)
		return cmp.Or(claim.Surpass(known), errBehind)
	case <-config.Leave:
		dismissed := leave(ctx, links, log)
		if !runsAnything(node.Executor) {
			guarding.Retire()
		}
		if dismissed {
			return claim.End()
		}
	}
	return nil
}

// forTools wraps the links for callers on the local socket, who may not ask for secrets or for the credentials of guests.
func forTools(links api.Transport) api.Transport {
	return api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		if call.Method == api.GuestCredential.Name || call.Method == api.HeldSecrets.Name {
			return nil, api.Errorf(api.CodeDenied, "only the agent itself may call %s", call.Method)
		}
		return links.RoundTrip(ctx, call)
	})
}

// askAgain is how often a leaving remote repeats its request, which could have
// been lost with a controller.
const askAgain = 2 * time.Second

// leave asks the cluster to stop this node's resources and then its connection,
// and reports whether it has.
func leave(ctx context.Context, links *proxy.Server, log *slog.Logger) bool {
	links.Leave()
	log.Info("leaving the cluster")
	request := api.AttributeUpdate{Name: "shutdown", Value: strconv.FormatInt(time.Now().Unix(), 10)}
	for ctx.Err() == nil {
		round, cancel := context.WithTimeout(ctx, askAgain)
		_, _ = api.SetAttribute.Call(round, links, request) // the standing tells whether to go on
		standing, err := links.Await(round, proxy.Dismissed, proxy.Abandoned)
		cancel()
		if err == nil {
			if standing == proxy.Abandoned {
				log.Warn("no controller is connected, so any resources are left as they are")
			}
			return standing == proxy.Dismissed
		}
	}
	return false
}

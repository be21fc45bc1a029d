package fence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// gate keeps a device to its pcmk_action_limit, since many allow one login at a
// time. Fencing does not queue behind a harmless question: the question is
// interrupted, and asked again afterwards.
type gate struct {
	mu     sync.Mutex
	inside []*visit
	// pressing counts the urgent calls that wait.
	pressing int
	// changed is closed, and replaced, when a waiting call should look again.
	changed chan struct{}
}

type visit struct {
	urgent    bool
	interrupt context.CancelCauseFunc
}

var errDisplaced = errors.New("interrupted in favour of fencing")

// pass runs work once the device has room. A limit below 1 is no limit.
func (g *gate) pass(ctx context.Context, limit int, urgent bool, work func(context.Context) error) error {
	for {
		inner, interrupt := context.WithCancelCause(ctx)
		v := &visit{urgent, interrupt}
		err := g.enter(ctx, limit, v)
		if err == nil {
			err = work(inner)
		}
		g.leave(v)
		interrupt(nil)
		if err == nil || !errors.Is(context.Cause(inner), errDisplaced) {
			return err
		}
	}
}

func (g *gate) enter(ctx context.Context, limit int, v *visit) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if v.urgent {
		g.pressing++
		defer func() { g.pressing-- }()
	}
	for limit > 0 && (len(g.inside) >= limit || !v.urgent && g.pressing > 0) {
		if i := slices.IndexFunc(g.inside, func(other *visit) bool { return !other.urgent }); i >= 0 && v.urgent {
			g.inside[i].interrupt(errDisplaced)
		}
		changed := g.changed
		g.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		g.mu.Lock()
		if ctx.Err() != nil {
			return fmt.Errorf("the device was busy with other actions (see pcmk_action_limit): %w", ctx.Err())
		}
	}
	g.inside = append(g.inside, v)
	g.wake()
	return nil
}

func (g *gate) leave(v *visit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside = slices.DeleteFunc(g.inside, func(other *visit) bool { return other == v })
	g.wake()
}

func (g *gate) wake() {
	close(g.changed)
	g.changed = make(chan struct{})
}

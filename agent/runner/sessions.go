package runner

import (
	"context"

	"systole/agent/core"
	"systole/agent/core/controller"
	"systole/agent/session"
	"systole/cib"
)

type drivenSession struct {
	*session.Driver
	cancel context.CancelFunc
}

func (r *Runner) keepSessions(ctx context.Context, out *core.Output) {
	for _, s := range out.Close {
		r.closeSession(s)
	}
	for _, s := range out.Open {
		r.openSession(ctx, s)
	}
	for _, delivery := range out.Deliveries {
		if open := r.sessions[delivery.Session.Stamp]; open != nil {
			open.Send(r.secrets.mark(r.core.World.Ledger, delivery.Orders))
		}
	}
}

func (r *Runner) closeSession(s controller.Session) {
	if open := r.sessions[s.Stamp]; open != nil {
		open.cancel()
		delete(r.sessions, s.Stamp)
	}
}

func (r *Runner) openSession(ctx context.Context, s controller.Session) {
	ctx, cancel := context.WithCancel(ctx)
	driver, owner := session.NewDriver(), r.core.Controller
	r.sessions[s.Stamp] = &drivenSession{driver, cancel}
	r.tasks.Go(func() {
		conn, err := r.config.Dial(ctx, s)
		if err == nil {
			err = driver.Run(ctx, conn, session.Hello{Stamp: s.Stamp},
				func(welcome controller.Welcome) { r.post(ctx, func() { owner.Welcomed(s, welcome) }) },
				func(updates []cib.Update) {
					r.post(ctx, func() { owner.Updated(s, updates) })
					if r.config.Updated != nil {
						r.config.Updated(s, updates)
					}
				})
		}
		r.post(ctx, func() {
			r.config.Logger.Debug("session ended", "node", s.Node, "error", err)
			r.closeSession(s)
			owner.Closed(s, err)
		})
	})
}

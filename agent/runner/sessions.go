package runner

import (
	"context"

	"systole/agent/core"
	"systole/agent/core/controller"
	"systole/agent/session"
	"systole/cib"
)

type openSession struct {
	*session.Driver
	hangUp context.CancelFunc
}

func (r *Runner) keepSessions(ctx context.Context, out *core.Output) {
	for _, s := range out.HangUp {
		r.hangUp(s)
	}
	for _, s := range out.Hail {
		r.hail(ctx, s)
	}
	for _, delivery := range out.Deliveries {
		if open := r.sessions[delivery.Session.Stamp]; open != nil {
			open.Send(delivery.Orders)
		}
	}
}

func (r *Runner) hangUp(s controller.Session) {
	if open := r.sessions[s.Stamp]; open != nil {
		open.hangUp()
		delete(r.sessions, s.Stamp)
	}
}

func (r *Runner) hail(ctx context.Context, s controller.Session) {
	ctx, hangUp := context.WithCancel(ctx)
	driver, owner := session.NewDriver(), r.core.Controller
	r.sessions[s.Stamp] = &openSession{driver, hangUp}
	r.tasks.Go(func() {
		conn, err := r.config.Dial(ctx, s)
		if err == nil {
			err = driver.Run(ctx, conn, session.Hail{Stamp: s.Stamp},
				func(welcome session.Welcome) { r.post(ctx, func() { owner.Welcomed(s, welcome) }) },
				func(updates []cib.Update) {
					r.post(ctx, func() { owner.Updated(s, updates) })
					if r.config.Updated != nil {
						r.config.Updated(s, updates)
					}
				})
		}
		r.post(ctx, func() {
			r.config.Logger.Debug("session ended", "node", s.Node, "error", err)
			r.hangUp(s)
			owner.Closed(s, err)
		})
	})
}

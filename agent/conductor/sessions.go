package conductor

import (
	"context"

	"systole/agent/controller"
	"systole/agent/mind"
	"systole/agent/session"
	"systole/cib"
)

type openSession struct {
	*session.Driver
	hangUp context.CancelFunc
}

func (c *Conductor) keepSessions(ctx context.Context, will *mind.Will) {
	for _, s := range will.HangUp {
		c.hangUp(s)
	}
	for _, s := range will.Hail {
		c.hail(ctx, s)
	}
	for _, delivery := range will.Deliveries {
		if open := c.sessions[delivery.Session.Stamp]; open != nil {
			open.Send(delivery.Orders)
		}
	}
}

func (c *Conductor) hangUp(s controller.Session) {
	if open := c.sessions[s.Stamp]; open != nil {
		open.hangUp()
		delete(c.sessions, s.Stamp)
	}
}

func (c *Conductor) hail(ctx context.Context, s controller.Session) {
	ctx, hangUp := context.WithCancel(ctx)
	driver, owner := session.NewDriver(), c.mind.Controller
	c.sessions[s.Stamp] = &openSession{driver, hangUp}
	c.tasks.Go(func() {
		conn, err := c.config.Dial(ctx, s)
		if err == nil {
			err = driver.Run(ctx, conn, session.Hail{Stamp: s.Stamp},
				func(welcome session.Welcome) { c.post(ctx, func() { owner.Welcomed(s, welcome) }) },
				func(updates []cib.Update) {
					c.post(ctx, func() { owner.Updated(s, updates) })
					if c.config.Updated != nil {
						c.config.Updated(s, updates)
					}
				})
		}
		c.post(ctx, func() {
			c.config.Logger.Debug("session ended", "node", s.Node, "error", err)
			c.hangUp(s)
			owner.Closed(s, err)
		})
	})
}

package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/ops/view"
)

func (a *app) eventsCommand() *cobra.Command {
	cmd := verb("events [ID]", "Show the whole cluster's timeline, with the cause of each action", cobra.MaximumNArgs(1),
		"systole events", "systole events web --since 2h", "systole events --follow --node n2")
	follow := cmd.Flags().BoolP("follow", "w", false, "go on printing events as they happen; as JSON, one a line")
	window := addWindowFlags(cmd, 50)
	node := a.nodeFlag(cmd, "only those about `NODE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		since, last, err := window.bounds()
		if err != nil {
			return err
		}
		unwanted, err := a.eventFilter(ctx, optional(args, 0), *node, since)
		if err != nil {
			return err
		}
		news := view.Follow(a.cluster())
		events, err := news.Next(ctx, 0)
		if err != nil {
			return err
		}
		events = slices.DeleteFunc(events, unwanted)
		if last > 0 {
			events = events[max(0, len(events)-last):]
		}
		if len(events) == 0 {
			a.warnIfUnknown(ctx, optional(args, 0), *node)
		}
		if *follow {
			return a.followEvents(ctx, news, events, unwanted)
		}
		return a.show(events, func(p *printer) {
			p.events(events, new(string))
			if len(events) == 0 {
				p.line("No events.")
			}
		})
	}
	return completing(cmd, a.resources(), nil)
}

// followEvents prints the events so far, and then each new one that is wanted, until the context ends.
func (a *app) followEvents(ctx context.Context, news *view.Follower, events []view.Event, unwanted func(view.Event) bool) error {
	var day string
	for lost := false; ctx.Err() == nil; {
		if err := stream(a, events, func(p *printer) { p.events(events, &day) }); err != nil {
			return err
		}
		next, err := news.Next(ctx, time.Minute)
		if err != nil && !lost && ctx.Err() == nil {
			a.warn("%v; still trying", err)
		}
		events, lost = slices.DeleteFunc(next, unwanted), err != nil
	}
	return nil
}

// warnIfUnknown warns that a history may be empty because the cluster does not have the
// name. It is not an error, since a removed resource or node still has its history.
func (a *app) warnIfUnknown(ctx context.Context, resource, node string) {
	if err := a.checkNames(ctx, resource, node); api.CodeOf(err) == api.CodeNotFound {
		a.warn("%v", err)
	}
}

// checkNames returns an error for a resource or a node that the cluster does not have. An empty name passes.
func (a *app) checkNames(ctx context.Context, resource, node string) error {
	return view.CheckNames(ctx, a.cluster(), resource, node)
}

// eventFilter returns a function that reports whether an event is to be left out.
func (a *app) eventFilter(ctx context.Context, id, node string, from time.Time) (func(view.Event) bool, error) {
	about, err := view.EventsAbout(ctx, a.cluster(), id)
	if err != nil {
		return nil, err
	}
	return func(e view.Event) bool {
		return e.At.Before(from) || !strings.EqualFold(cmp.Or(node, e.Node), e.Node) || !about(e)
	}, nil
}

// events prints a line for each event, and the date whenever it is not that of the line before.
func (p *printer) events(events []view.Event, day *string) {
	for _, e := range events {
		text := e.Text
		if e.Failed {
			text = p.bad(text)
		} else if e.Kind == api.EventFence {
			text = p.caution(text)
		}
		if e.Cause != "" {
			text += p.faint(" (" + e.Cause + ")")
		}
		if e.Act != "" {
			text += p.faint(" [" + e.Act + "]")
		}
		if e.Next != "" {
			text += p.faint(" -> " + e.Next)
		}
		p.line("%s  %s", p.dated(e.At, day), text)
	}
}

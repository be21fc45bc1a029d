package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/internal/api"
	"systole/ops/view"
)

func (a *app) eventsCommand() *cobra.Command {
	cmd := verb("events [ID]", "Show the whole cluster's timeline, with the cause of each action", cobra.MaximumNArgs(1),
		"systole events", "systole events web --since 2h", "systole events --follow --node n2")
	follow := cmd.Flags().BoolP("follow", "w", false, "go on printing events as they happen; as JSON, one a line")
	since := cmd.Flags().String("since", "", "only since `TIME`, or since a duration such as 2h ago")
	last := cmd.Flags().UintP("last", "n", 50, "only the last `N`, or all for 0; with --since, all")
	node := a.nodeFlag(cmd, "only those about `NODE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		unwanted, err := a.eventFilter(ctx, optional(args, 0), *node, *since)
		if err != nil {
			return err
		}
		news := view.Follow(a.cluster())
		events, err := news.Next(ctx, 0)
		if err != nil {
			return err
		}
		if events = slices.DeleteFunc(events, unwanted); *last > 0 && (*since == "" || cmd.Flags().Changed("last")) {
			events = events[max(0, len(events)-int(*last)):]
		}
		if len(events) == 0 {
			a.warnIfUnknown(ctx, optional(args, 0), *node)
		}
		var day string
		if !*follow {
			return a.show(events, func(p *printer) {
				if p.events(events, &day); len(events) == 0 {
					p.line("No events.")
				}
			})
		}
		for lost := false; ctx.Err() == nil; {
			if err := a.streamEvents(events, &day); err != nil {
				return err
			}
			events, err = news.Next(ctx, time.Minute)
			if err != nil && !lost && ctx.Err() == nil {
				a.warn("%v; still trying", err)
			}
			events, lost = slices.DeleteFunc(events, unwanted), err != nil
		}
		return nil
	}
	return completing(cmd, a.resources(), nil)
}

// warnIfUnknown explains an empty history by a name that the cluster does not have.
// That is no error, since what has been removed still has its history.
func (a *app) warnIfUnknown(ctx context.Context, resource, node string) {
	if err := a.checkNames(ctx, resource, node); api.CodeOf(err) == api.CodeNotFound {
		a.warn("%v", err)
	}
}

// checkNames returns an error for a resource or a node that the cluster does not have. An empty name passes.
func (a *app) checkNames(ctx context.Context, resource, node string) error {
	return view.CheckNames(ctx, a.cluster(), resource, node)
}

// eventFilter returns the test of whether an event is to be left out.
func (a *app) eventFilter(ctx context.Context, id, node, since string) (func(view.Event) bool, error) {
	var from time.Time
	// Digits alone are a date, as in 20300131.
	if ago, err := parseSpan(since); err == nil && strings.Trim(since, "0123456789") != "" {
		from = time.Now().Add(-ago)
	} else if from, err = time.Parse(time.RFC3339Nano, since); err != nil && since != "" {
		if from, err = cib.ParseTime(since); err != nil {
			return nil, usagef("--since takes a time such as \"2030-01-31 03:00\", or a duration such as 2h: %v", err)
		}
	}
	about := func(view.Event) bool { return true }
	if id != "" {
		cluster, err := a.view(ctx)
		if err != nil {
			return nil, err
		}
		// A resource that has been deleted still has its events.
		within, _ := cluster.Within(id)
		about = func(e view.Event) bool {
			return e.Resource == id || slices.ContainsFunc(within, func(r view.Resource) bool { return r.ID == cluster.ConfiguredID(e.Resource) })
		}
	}
	return func(e view.Event) bool {
		return e.At.Before(from) || !strings.EqualFold(cmp.Or(node, e.Node), e.Node) || !about(e)
	}, nil
}

func (a *app) streamEvents(events []view.Event, day *string) error {
	if !a.output.json {
		return a.show(nil, func(p *printer) { p.events(events, day) })
	}
	for _, event := range events {
		if err := json.NewEncoder(a.stdout).Encode(event); err != nil {
			return err
		}
	}
	return nil
}

// events prints a line for each event, and the date whenever it is not that of the line before.
func (p *printer) events(events []view.Event, day *string) {
	for _, e := range events {
		at, text := e.At.Local(), e.Text
		if date := at.Format(time.DateOnly); date != *day {
			*day = date
			p.line("%s", p.faint(date))
		}
		if e.Failed {
			text = p.bad(text)
		} else if e.Kind == api.EventFence {
			text = p.caution(text)
		}
		if e.Cause != "" {
			text += p.faint(" (" + e.Cause + ")")
		}
		p.line("%s  %s", p.faint(at.Format("15:04:05.000")), text)
	}
}

package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"systole/agent/core/ledger"
	"systole/cib"
	"systole/internal/api"
	"systole/internal/codec"
	"systole/internal/phrase"
	"systole/internal/wake"
)

const (
	// maxLateActs bounds the acts that wait for the ledger. Further ones are only in the log.
	maxLateActs = 1000
	// lateActPause is the least time between two batches of those acts.
	lateActPause = time.Second
)

// auditRule says how the calls of one method enter the audit trail.
type auditRule struct {
	// describe words a request. It returns "" for one that is not to be recorded.
	describe func(body []byte) string
	timing   auditTiming
	steers   bool
}

type auditTiming uint8

const (
	// By default, a call is recorded once it has changed the cluster, or may have.
	_ auditTiming = iota
	// beforehand records a call before it is served: it may take this node down, or cause events that must name it.
	beforehand
	// inBackground is for calls that are too frequent to wait for the disks.
	inBackground
)

// auditRules has each method that changes something, but for Commit and SetTicket, which log
// their act together with their change. Only an agent needs them, so no command pays for making them.
var auditRules = sync.OnceValue(newAuditRules)

func newAuditRules() map[string]auditRule {
	rules := map[string]auditRule{}
	audit(rules, api.Cleanup, auditRule{timing: beforehand, steers: true}, describeCleanup)
	audit(rules, api.Fail, auditRule{timing: beforehand, steers: true}, func(r api.FailRequest) string {
		return "declare " + r.Resource + " failed on " + r.Node
	})
	audit(rules, api.FenceNode, auditRule{timing: beforehand}, describeFence)
	audit(rules, api.RunAction, auditRule{timing: beforehand}, func(a cib.Action) string {
		return fmt.Sprintf("run %s of %s on %s by hand", a.Task, a.Resource, a.Node)
	})
	audit(rules, api.AdoptGuest, auditRule{}, func(g api.Guest) string { return "take over the guest in " + g.Container })
	audit(rules, api.Connect, auditRule{}, func(r api.ConnectRequest) string {
		return "connect to " + r.Remote + " from " + r.Controller
	})
	audit(rules, api.StartJob, auditRule{timing: beforehand}, describeJob)
	audit(rules, api.Dissolve, auditRule{timing: beforehand}, always("destroy the cluster"))
	audit(rules, api.Invite, auditRule{}, func(r api.InviteRequest) string {
		return "make a token for " + cmp.Or(r.Node, "a machine") + " to " + r.Purpose.String()
	})
	audit(rules, api.SetAttribute, auditRule{timing: inBackground}, describeAttribute)
	audit(rules, api.ForgetFences, auditRule{}, func(node string) string {
		return "clear the fencing history of " + cmp.Or(node, "all nodes")
	})
	audit(rules, api.ChangeControllers, auditRule{}, describeControllerChange)
	audit(rules, api.IssueCredential, auditRule{}, func(node string) string { return "issue the credential of " + node })
	audit(rules, api.RevokeCredential, auditRule{}, func(node string) string { return "revoke the credential of " + node })
	audit(rules, api.AddToken, auditRule{}, func(t api.Token) string {
		return "create the token " + t.Name + " with the role " + t.Role
	})
	audit(rules, api.RevokeToken, auditRule{}, func(name string) string { return "revoke the token " + name })
	audit(rules, api.PutSecret, auditRule{}, func(s api.Secret) string {
		return phrase.Either(s.Value == "", "remove", "set") + " the secret " + s.Name + " of " + s.Resource
	})
	audit(rules, api.RecordDrill, auditRule{}, func(d api.Drill) string { return "record a fencing drill of " + d.Node })
	audit(rules, api.Force, auditRule{}, always("go on alone, without the majority"))
	audit(rules, api.Rejoin, auditRule{}, always("set this node's store aside, and rejoin"))
	audit(rules, api.RotateKey, auditRule{}, always("rotate the cluster's key"))
	audit(rules, api.RetireKeys, auditRule{}, always("retire the older keys"))
	audit(rules, api.TakeBackup, auditRule{}, always("take a backup, which holds the key"))
	return rules
}

func audit[Request, Reply any](
	rules map[string]auditRule, method api.Method[Request, Reply], rule auditRule, describe func(Request) string,
) {
	rule.describe = func(body []byte) string {
		request, err := codec.Unmarshal[Request](body)
		if err != nil {
			return "" // The handler refuses it.
		}
		return describe(request)
	}
	rules[method.Name] = rule
}

func always(what string) func(api.None) string { return func(api.None) string { return what } }

func describeCleanup(r api.CleanupRequest) string {
	resources := cmp.Or(strings.Join(r.Resources, ", "), "all resources")
	return phrase.Either(r.Refresh, "refresh ", "clean up ") + resources + phrase.Labelled(" on ", r.Node)
}

// describeJob leaves the arguments out, since they may hold a secret.
func describeJob(job api.Job) string {
	if job.Reboot || len(job.Command) == 0 {
		return "reboot, as part of a roll"
	}
	return "run " + job.Command[0] + ", as part of a roll"
}

func describeFence(r api.FenceRequest) string {
	if r.Confirm {
		return "confirm that " + r.Target + " is off"
	}
	return phrase.Either(r.Action == cib.TaskOn, "unfence ", "fence ") + r.Target
}

// describeAttribute leaves the value out, since it may be a secret.
func describeAttribute(u api.AttributeUpdate) string {
	if u.Publish {
		return "publish the delayed attributes"
	}
	verb := phrase.Either(u.Delete, "delete", "set")
	return verb + " the transient attribute " + u.Name + u.Pattern + phrase.Labelled(" of ", u.Node)
}

func describeControllerChange(c api.ControllerChange) string {
	parts := []string{
		phrase.Labelled("remove the controller ", c.Remove), phrase.Labelled("add the controller ", c.Add),
		phrase.Labelled("set the addresses ", c.Readdress),
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", and ")
}

func describeTicket(before cib.TicketState, r api.TicketRequest) string {
	verb := "change"
	switch {
	case r.Delete:
		verb = "forget"
	case r.State.Granted != before.Granted:
		verb = phrase.Either(r.State.Granted, "grant", "revoke")
	case r.State.Standby != before.Standby:
		verb = phrase.Either(r.State.Standby, "put in standby", "activate")
	}
	return verb + " the ticket " + r.State.ID
}

// newAct returns the act of the call that a context belongs to.
func newAct(ctx context.Context, caller api.Caller, what string) api.Act {
	origin := api.OriginOf(ctx)
	texts := []*string{&what, &origin.Person, &origin.Token, &origin.Address, &origin.Resource, &origin.Program, &origin.Reason}
	for _, text := range texts {
		*text = fmt.Sprintf("%.*s", api.MaxReason, strings.Join(strings.Fields(*text), " "))
	}
	return api.Act{
		ID: rand.Text(), At: time.Now(), User: caller.User, Node: caller.Node, Origin: origin, What: what,
		Routine: origin.Resource != "",
	}
}

// attended reports whether a call shows that a person is behind it, and not a script that runs by itself.
func attended(origin api.Origin) bool {
	return origin.Person != "" || origin.Token != "" || origin.Reason != "" || origin.Program == "systole"
}

// audited returns a handler that records its calls, if its method has a rule.
func (s *Server) audited(method string, handler api.Handler) api.Handler {
	rule, changes := auditRules()[method]
	if !changes {
		return handler
	}
	serve := handler.Serve
	handler.Serve = func(ctx context.Context, call api.Call) ([]byte, error) {
		// Agents set attributes in every monitor, and an idle cluster must write nothing.
		byProgram := call.Origin.Resource != "" || call.Origin == api.Origin{}
		if rule.timing == inBackground && byProgram {
			return serve(ctx, call)
		}
		act := newAct(api.WithOrigin(ctx, call.Origin), call.Caller, rule.describe(call.Body))
		act.Steers = rule.steers
		if rule.timing == beforehand {
			s.record(ctx, act)
			return serve(ctx, call)
		}
		reply, err := serve(ctx, call)
		switch code := api.CodeOf(err); {
		case err == nil && rule.timing == inBackground:
			act.Routine = !attended(act.Origin)
			s.logAct(act)
			s.recordLater(act)
		case err == nil:
			s.record(ctx, act)
		case code == api.CodeUnknown || code == api.CodeTimeout:
			act.What += " (it may not have taken effect)"
			s.record(ctx, act)
		}
		return reply, err
	}
	return handler
}

// record logs an act and commits it. A cluster that cannot commit it now gets it later: no command fails for that.
func (s *Server) record(ctx context.Context, act api.Act) {
	if act.What == "" {
		return
	}
	s.logAct(act)
	// A fencing that is recorded beforehand must not wait long for a store that cannot commit.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Heartbeats.View().Timing.Tolerance/3)
	defer cancel()
	if s.Store.View().Leader == "" || s.commitActs(ctx, []api.Act{act}) != nil {
		s.recordLater(act)
	}
}

func (s *Server) recordLater(act api.Act) {
	select {
	case s.lateActs <- act:
	default:
		s.Logger.Warn("too many acts wait for the audit trail, so this one is only in the log", "what", act.What)
	}
}

func (s *Server) commitActs(ctx context.Context, acts []api.Act) error {
	ctx, cancel := context.WithTimeout(ctx, maxPatience)
	defer cancel()
	return s.Store.Propose(ctx, ledger.Command{Acts: acts})
}

// logAct writes an act to this node's log, which under systemd is the journal.
func (s *Server) logAct(act api.Act) {
	attributes := []slog.Attr{slog.String("who", act.Actor()), slog.String("on", act.Node), slog.String("what", act.What)}
	for _, detail := range []cib.Pair{
		{Name: "program", Value: act.Origin.Program}, {Name: "from", Value: act.Origin.Address},
		{Name: "reason", Value: act.Origin.Reason},
	} {
		if detail.Value != "" {
			attributes = append(attributes, slog.String(detail.Name, detail.Value))
		}
	}
	s.Logger.LogAttrs(context.Background(), slog.LevelInfo, "audit", attributes...)
}

// commitLateActs commits the acts that were recorded for later, in batches, until the context ends.
func (s *Server) commitLateActs(ctx context.Context) {
	const maxBatch = 100
	var batch []api.Act
	for {
		if len(batch) == 0 {
			select {
			case <-ctx.Done():
				return
			case act := <-s.lateActs:
				batch = append(batch, act)
			}
		}
		batch = s.withLateActs(batch, maxBatch)
		if s.commitActs(ctx, batch) == nil {
			batch = nil
		}
		if !wake.After(ctx, lateActPause) {
			return
		}
	}
}

// SaveActs commits the acts that wait for their batch, which would end with this agent.
func (s *Server) SaveActs(ctx context.Context) error {
	if batch := s.withLateActs(nil, maxLateActs); len(batch) > 0 {
		return s.commitActs(ctx, batch)
	}
	return nil
}

// withLateActs fills a batch up to a size with the acts that are waiting.
func (s *Server) withLateActs(batch []api.Act, size int) []api.Act {
	for len(batch) < size {
		select {
		case act := <-s.lateActs:
			batch = append(batch, act)
		default:
			return batch
		}
	}
	return batch
}

func (s *Server) readAudit(_ context.Context, _ api.Caller, request api.AuditRequest) ([]api.Act, error) {
	acts := slices.DeleteFunc(s.Store.View().State.Audit.After(request.After), func(act api.Act) bool {
		return act.Routine && !request.Routine || act.At.Before(request.Since)
	})
	if request.Last > 0 {
		acts = acts[max(0, len(acts)-request.Last):]
	}
	return acts, nil
}

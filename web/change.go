package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"systole/internal/api"
	"systole/ops"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/procedure"
	"systole/ops/view"
)

const (
	// defaultWait is the timeout of a change that always waits for its effect, such as a move.
	defaultWait = 10 * time.Minute
	maxWait     = 24 * time.Hour
)

// changeOptions are the parameters of every change.
type changeOptions struct {
	DryRun   bool   `query:"dry_run" doc:"Change nothing; reply with the difference, and what would stop and start"`
	Revision uint64 `query:"revision" doc:"Refuse with 409 unless the configuration is still at this revision"`
	Wait     span   `query:"wait" doc:"Reply once the cluster has acted, or with 504 after this long, such as 90s"`
	Reason   string `query:"reason" doc:"Why the change is made, for the audit trail"`
	Force    bool   `query:"force" doc:"Go on although a check of the configuration fails"`
}

// Result is the reply to a change.
type Result struct {
	Message  string   `json:"message"`
	Warnings []string `json:"warnings"`
	IDs      []string `json:"ids" doc:"What the change made, or the resources that it acted on"`
	Revision uint64   `json:"revision" doc:"The revision that now holds; after a dry run, the one that it was worked out from"`
	// Preview is set after a dry run.
	Preview *change.Preview `json:"preview,omitempty"`
	Token   string          `json:"token,omitempty" doc:"A new token, which is shown only this once"`
}

// changing makes a route that changes the cluster, with the options that all changes have.
func changing[In any](op operation, makeChange func(*request, In) (change.Outcome, error)) route {
	return changingFully(op, func(r *request, in In) (Result, error) {
		return r.apply(func() (change.Outcome, error) { return makeChange(r, in) })
	})
}

// changingFully is like [changing], for a change that does its own dry run and builds its own result.
func changingFully[In any](op operation, makeChange func(*request, In) (Result, error)) route {
	return route{
		operation: op,
		inputs:    []reflect.Type{reflect.TypeFor[In](), reflect.TypeFor[changeOptions]()},
		output:    reflect.TypeFor[Result](),
		serve: func(r *request) (any, error) {
			var in In
			if err := bind(r.http, r.body, &in, &r.options); err != nil {
				return nil, err
			}
			end, err := r.beginChange()
			if err != nil {
				return nil, err
			}
			defer end()
			result, err := makeChange(r, in)
			result.Warnings, result.IDs = list(result.Warnings), list(result.IDs)
			return result, err
		},
	}
}

// beginChange checks the options of a change. Unless it is a dry run, it also detaches the change from
// the connection, so that a restart is not left half done when the client disconnects.
func (r *request) beginChange() (end func(), err error) {
	if time.Duration(r.options.Wait) > maxWait {
		return nil, badField("query.wait", "it is %s at most", maxWait)
	}
	if len(r.options.Reason) > api.MaxReason {
		return nil, badField("query.reason", "it has %d bytes at most", api.MaxReason)
	}
	if err := r.holdToRevision(); err != nil {
		return nil, err
	}
	if r.options.DryRun {
		return r.server.limits.awaitTurn(r.ctx, computing)
	}
	origin := api.OriginOf(r.ctx)
	origin.Reason = r.options.Reason
	r.ctx = api.WithOrigin(r.ctx, origin)
	unhurried, detach := r.unhurried()
	ctx, cancel := context.WithTimeout(unhurried, r.patience())
	r.ctx = ctx
	return func() {
		cancel()
		detach()
	}, nil
}

// unhurried returns a context that ends only when the server does. It is for a change
// that applies the timeout to each of its waits, and not to the whole.
func (r *request) unhurried() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.ctx))
	detach := context.AfterFunc(r.server.lifetime, cancel)
	return ctx, func() {
		detach()
		cancel()
	}
}

func (r *request) patience() time.Duration { return cmp.Or(time.Duration(r.options.Wait), defaultWait) }

func (r *request) revision() (uint64, error) {
	snapshot, err := api.Read.Call(r.ctx, r.cluster, api.ReadRequest{Abridged: true})
	return snapshot.Revision, err
}

// holdToRevision refuses a change if the configuration is no longer at the revision that
// the request names. It checks now, and again at the change's first commit.
func (r *request) holdToRevision() error {
	wanted := r.options.Revision
	if wanted == 0 {
		return nil
	}
	check := func(revision uint64) error {
		if revision == wanted {
			return nil
		}
		outdated := failure(
			http.StatusConflict,
			"the configuration is now at revision %d, not %d, so nothing was changed",
			revision,
			wanted,
		)
		outdated.Field = "query.revision"
		return outdated
	}
	agent, committed, commits := r.cluster, false, api.Mux{}
	api.Commit.Handle(commits, func(ctx context.Context, _ api.Caller, commit api.CommitRequest) (reply api.CommitReply, err error) {
		if err = check(commit.Base); err == nil || committed {
			reply, err = api.Commit.Call(ctx, agent, commit)
		}
		committed = committed || err == nil
		return reply, err
	})
	r.cluster = ops.Live(commits.Before(agent))
	revision, err := r.revision()
	if err != nil {
		return err
	}
	return check(revision)
}

func (r *request) apply(makeChange func() (change.Outcome, error)) (Result, error) {
	if r.options.DryRun {
		return r.preview(makeChange)
	}
	outcome, err := makeChange()
	if err != nil {
		return Result{}, err
	}
	return r.conclude(Result{Message: outcome.Message, Warnings: outcome.Warnings, IDs: outcome.IDs})
}

// conclude waits for a change's effect, if that was asked for, and adds the revision to its result.
func (r *request) conclude(result Result) (Result, error) {
	if r.options.Wait > 0 {
		if err := r.settle(r.ctx); err != nil {
			return Result{}, err
		}
	}
	result.Revision, _ = r.revision() // The change is made, even if the revision cannot be read.
	return result, nil
}

const nothingChanged = "This was a dry run: nothing was changed."

func (r *request) preview(makeChange func() (change.Outcome, error)) (Result, error) {
	// The revision is read first, so that it is never newer than what the preview shows.
	revision, err := r.revision()
	if err != nil {
		return Result{}, err
	}
	var outcome change.Outcome
	preview, err := change.DryRun(r.ctx, r.cluster, func() (_ view.Scenario, err error) {
		outcome, err = makeChange()
		return outcome.Scenario, err
	})
	preview.Problems = list(preview.Problems)
	return Result{Message: nothingChanged, Warnings: outcome.Warnings, IDs: outcome.IDs, Revision: revision, Preview: &preview}, err
}

func (r *request) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.patience())
	defer cancel()
	return r.cluster.Settle(ctx, nil)
}

func (r *request) waiter() procedure.Waiter {
	return procedure.Waiter{Timeout: r.patience(), Settle: r.settle}
}

// editing makes a route that commits one edit of the configuration. The edit is called again if someone else commits first.
func editing[In any](op operation, edit func(context.Context, *define.Document, In) (change.Outcome, error)) route {
	return changing(op, func(r *request, in In) (change.Outcome, error) {
		return r.commit(op, func(d *define.Document) (change.Outcome, error) { return edit(r.ctx, d, in) })
	})
}

func (r *request) commit(op operation, edit func(*define.Document) (change.Outcome, error)) (outcome change.Outcome, err error) {
	changed, err := change.Commit(r.ctx, r.cluster, r.note(op), func(d *define.Document) error {
		return change.Doubting(d, r.options.Force, func() (err error) {
			outcome, err = edit(d)
			return err
		})
	})
	if !changed {
		outcome.Message = change.Unchanged
	}
	return outcome, err
}

// note describes a request for the configuration's history, as in "disable
// resource web". The body may hold secrets, and is left out.
func (r *request) note(op operation) string {
	words := strings.Split(op.id, "-")
	for segment := range strings.SplitSeq(op.path, "/") {
		if strings.HasPrefix(segment, "{") {
			words = append(words, r.http.PathValue(strings.Trim(segment, "{}")))
		}
	}
	return fmt.Sprintf("%.160s", strings.Join(words, " "))
}

// checking makes a route that calls do, or for a dry run calls check.
func checking[In, Request, Reply, Checked any](
	op operation, do api.Method[Request, Reply], check api.Method[Request, Checked], prepare func(In) (_ Request, message string),
) route {
	return changing(op, func(r *request, in In) (_ change.Outcome, err error) {
		request, message := prepare(in)
		if r.options.DryRun {
			_, err = check.Call(r.ctx, r.cluster, request)
		} else {
			_, err = do.Call(r.ctx, r.cluster, request)
		}
		return change.Outcome{Message: message}, err
	})
}

package access

import (
	"context"
	"slices"
	"strings"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/codec"
	"systole/ops"
	"systole/ops/view"
	"systole/scheduler"
)

// Masking wraps a guarded API so that its replies can be handed to the token's holder. A viewer and an
// operator get no secrets, an admin gets all, and an ACL role gets what its permissions let it read.
func Masking(guarded api.Transport, token Token) api.Transport {
	if !token.Role.IsMasked() {
		return guarded
	}
	m, masked := masker{ops.Live(guarded)}, api.Mux{}
	api.Read.Handle(masked, m.read)
	api.Revisions.Handle(masked, m.revisions)
	api.GetAttributes.Handle(masked, m.attributes)
	api.Stacks.Handle(masked, func(context.Context, api.Caller, api.None) (api.StacksReply, error) {
		return api.StacksReply{}, token.Refusal(Own) // A stack's record holds its random passwords.
	})
	masked[api.ReadLog.Name] = api.Handler{Serve: m.log}
	return masked.Before(guarded)
}

type masker struct{ cluster *ops.Cluster }

func (m masker) document(ctx context.Context, text []byte) (whole, masked *cib.Element, err error) {
	if whole, err = cib.Parse(text); err != nil {
		return nil, nil, err
	}
	masked, _, err = view.Mask(ctx, m.cluster, whole)
	return whole, masked, err
}

func (m masker) read(ctx context.Context, _ api.Caller, request api.ReadRequest) (api.Snapshot, error) {
	request.Abridged = false // The digests in the status are masked by what the whole configuration says.
	snapshot, err := api.Read.Call(ctx, m.cluster, request)
	if err != nil {
		return api.Snapshot{}, err
	}
	whole, masked, err := m.document(ctx, snapshot.Config)
	if err == nil && request.WithStatus {
		err = maskStatus(&snapshot.Status, whole, masked)
	}
	if err != nil {
		return api.Snapshot{}, err
	}
	snapshot.Config = masked.CompactXML()
	return snapshot, nil
}

func (m masker) revisions(ctx context.Context, _ api.Caller, request api.RevisionsRequest) ([]api.Revision, error) {
	revisions, err := api.Revisions.Call(ctx, m.cluster, request)
	for i, revision := range revisions {
		if len(revision.Config) == 0 {
			continue
		}
		_, masked, err := m.document(ctx, revision.Config)
		if err != nil {
			return nil, err
		}
		revisions[i].Config = masked.CompactXML()
	}
	return revisions, err
}

func (m masker) attributes(ctx context.Context, _ api.Caller, query api.AttributeQuery) ([]api.Attribute, error) {
	attributes, err := api.GetAttributes.Call(ctx, m.cluster, query)
	for i := range attributes {
		if cib.LooksSecret(attributes[i].Name) {
			attributes[i].Value = cib.Redacted
		}
	}
	return attributes, err
}

// log forwards the call unchanged, since it names the node to ask. It then
// blanks the values that stacks hide, which the token's holder does not know.
func (m masker) log(ctx context.Context, call api.Call) ([]byte, error) {
	reply, err := m.cluster.RoundTrip(ctx, call)
	if err != nil {
		return nil, err
	}
	page, err := codec.Unmarshal[api.LogPage](reply)
	if err == nil {
		err = view.ScrubEntries(ctx, m.cluster, page.Entries)
	}
	if err != nil {
		return nil, err
	}
	return codec.Marshal(page)
}

// maskStatus takes out secret attributes, and the digests from which a weak password could be guessed.
func maskStatus(status *cib.Status, whole, masked *cib.Element) error {
	var states [2]*scheduler.State
	for i, root := range []*cib.Element{whole, masked} {
		config, err := cib.ReadConfig(root)
		if err != nil {
			return err
		}
		states[i] = scheduler.Inspect(config, status, time.Now())
	}
	for _, node := range status.Nodes {
		for i, pair := range node.Attributes {
			if cib.LooksSecret(pair.Name) {
				node.Attributes[i].Value = cib.Redacted
			}
		}
		for _, history := range node.Resources {
			maskDigests(history, node.Name, states[0], states[1])
		}
	}
	return nil
}

// maskDigests gives a history the digests that it would have under the masked configuration. A
// dry run on the masked copy then restarts exactly what the real cluster would.
func maskDigests(history cib.History, node string, whole, masked *scheduler.State) {
	real, shown := whole.Resource(history.ID), masked.Resource(history.ID)
	configured := real != nil && shown != nil && !real.Orphan
	if configured && slices.Equal(whole.Params(real, node), masked.Params(shown, node)) {
		return
	}
	for i, op := range history.Operations {
		digest := func(state *scheduler.State, r *scheduler.Resource) string {
			action := state.Action(r, op.Task, op.Interval, node)
			return cib.Digest(cib.Digested(action.Params, action.Interval, action.Meta))
		}
		history.Operations[i].Digests = cib.Digests{All: strings.Repeat("0", len(op.Digests.All))}
		if configured && op.Digests.All == digest(whole, real) {
			history.Operations[i].Digests.All = digest(masked, shown)
		}
	}
}

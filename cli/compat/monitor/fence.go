package monitor

import (
	"cmp"
	"slices"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/phrase"
)

// fenceClient is who asks for fencing, as far as the history tells.
const fenceClient = "systole"

// Latest removes repeats: of the ended attempts that differ only in their time, it keeps the last.
func Latest(fences []api.Fence) (latest []api.Fence) {
	for i, f := range fences {
		repeated := slices.ContainsFunc(fences[i+1:], func(later api.Fence) bool {
			sameResult := later.Target == f.Target && later.Action == f.Action && later.State == f.State
			return sameResult && (f.State == api.FenceDone || later.Runner == f.Runner)
		})
		if !repeated || f.State == api.FencePending {
			latest = append(latest, f)
		}
	}
	return latest
}

func fenceVerb(f *api.Fence) string {
	verb := map[cib.Task]string{cib.TaskOn: "unfencing", cib.TaskOff: "turning off"}[f.Action]
	return cmp.Or(verb, string(f.Action)) + " of " + f.Target
}

func fenceOutcome(f *api.Fence) string {
	return phrase.Either(f.State == api.FenceDone, "successful", string(f.State)) + remarks(f.Error)
}

// FenceLine words an attempt in full. label is what its time is called.
func FenceLine(f *api.Fence, label string) string {
	line := fenceVerb(f) + " " + fenceOutcome(f) + ":" + when(f.Runner != "", " delegate="+f.Runner+",") + " client=" +
		fenceClient + ", origin=" + f.Origin
	if f.State != api.FencePending {
		line += ", " + label + "='" + Stamp(f.Ended) + "'"
	}
	return line
}

// FenceElement returns an attempt as a <fence_event>.
func FenceElement(f *api.Fence) *cib.Element {
	e := cib.NewElement("fence_event", "action", string(f.Action), "target", f.Target, "client", fenceClient, "origin",
		cmp.Or(f.Origin, "unknown"))
	e.Set("status", phrase.Either(f.State == api.FenceDone, "success", string(f.State)))
	if f.State == api.FencePending {
		return e.Set("extended-status", "pending").SetNonEmpty("delegate", f.Runner)
	}
	return e.SetNonEmpty("exit-reason", f.Error).SetNonEmpty("delegate", f.Runner).Set("completed", Stamp(f.Ended))
}

// fences returns the attempts of those kinds that are shown, newest first.
func (r *Report) fences(kinds Section) (fences []*api.Fence) {
	sections := map[api.FenceState]Section{api.FencePending: PendingFences, api.FenceDone: DoneFences,
		api.FenceFailed: FailedFences}
	for i := range slices.Backward(r.Fences) {
		f := &r.Fences[i]
		if r.shows(sections[f.State]&kinds) && r.showsNode(f.Target) {
			fences = append(fences, f)
		}
	}
	return fences
}

func (r *Report) failedFenceList() Outline { return r.fenceLines(FailedFences) }
func (r *Report) fenceList() Outline       { return r.fenceLines(PendingFences | DoneFences) }

func (r *Report) fenceLines(kinds Section) (o Outline) {
	for _, f := range r.fences(kinds) {
		line := fenceVerb(f) + phrase.Labelled(" by ", f.Runner) + " for " + fenceClient + phrase.Labelled("@", f.Origin) +
			" " + fenceOutcome(f) +
			phrase.Either(f.State == api.FencePending, "", " at "+Stamp(f.Ended))
		o.add(phrase.Either(r.Detail, FenceLine(f, "completed"), line))
	}
	return o
}

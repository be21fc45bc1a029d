package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/ops/access"
	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/view"
)

// maxConfiguration bounds a request that holds a whole configuration.
const maxConfiguration = 80 << 20

// Configuration is a whole configuration.
type Configuration struct {
	XML string `json:"xml" doc:"A <cib> element. Secrets that an export left out are kept by an import"`
}

type exportQuery struct {
	Revision uint64 `query:"revision" doc:"A kept revision, in place of the present one"`
	secretsQuery
}

type secretsQuery struct {
	Secrets bool `query:"with_secrets" doc:"Include passwords and the like; only for an admin"`
}

type revisionPath struct {
	Number uint64 `path:"number"`
}

type diffQuery struct {
	revisionPath
	From uint64 `query:"from" doc:"The revision to compare it with; by default the one before it"`
}

// Difference is how two configurations differ.
type Difference struct {
	Diff string `json:"diff" doc:"A unified diff, without secrets"`
}

type sectionPath struct {
	Section string `path:"section" enum:"nodes,resources,constraints,rsc_defaults,op_defaults,fencing-topology,alerts,acls,tags"`
}

type defaultsPath struct {
	Section string `path:"section" enum:"rsc_defaults,op_defaults"`
}

// Defaults sets defaults; an empty value removes one.
type Defaults struct {
	Values values `json:"values"`
	Rule   string `json:"rule,omitempty" doc:"Change the set of defaults that holds only where this rule does"`
}

func configurationRoutes() []route {
	return slices.Concat(historyRoutes(), optionRoutes(), ticketRoutes(), tagRoutes(), alertRoutes(), aclRoutes())
}

func historyRoutes() []route {
	replace := alter(http.MethodPut, "/configuration", "import-configuration", "Replace the configuration")
	rollback := alter(
		http.MethodPost,
		"/revisions/{number}/rollback",
		"rollback-to",
		"Go back to an earlier configuration, as a new revision",
	)
	return []route{
		answering(get("/configuration", "export-configuration", "Export the configuration as CIB XML"), export),
		changing(replace, func(r *request, in struct{ Body Configuration }) (change.Outcome, error) {
			source, err := cib.ParseString(in.Body.XML)
			if err != nil {
				return change.Outcome{}, badField("body.xml", "%v", err)
			}
			return r.commit(replace, func(d *define.Document) (change.Outcome, error) {
				return change.Replace(r.ctx, r.cluster, d, source, "Imported the configuration")
			})
		}).takingUpTo(maxConfiguration),
		reading(get("/configuration/{section}", "show-section", "Show one section of the configuration, without secrets"), showSection),
		answering(get("/revisions", "list-revisions", "List the kept revisions, oldest first: when, who and what"),
			func(r *request, _ none) ([]view.Revision, error) {
				revisions, err := api.Revisions.Call(r.ctx, r.cluster, api.RevisionsRequest{})
				return view.Revisions(revisions), err
			}).costing(waiting),
		answering(get("/revisions/{number}/diff", "compare-revisions", "Show what a revision changed"), compare),
		changing(rollback, func(r *request, in revisionPath) (change.Outcome, error) {
			source, err := view.Configuration(r.ctx, r.cluster, in.Number)
			if err != nil {
				return change.Outcome{}, err
			}
			r.options.Force = true // The cluster has had this configuration already.
			return r.commit(rollback, func(d *define.Document) (change.Outcome, error) {
				return change.Replace(r.ctx, r.cluster, d, source, fmt.Sprint("Went back to revision ", in.Number))
			})
		}),
	}
}

func export(r *request, in exportQuery) (_ Configuration, err error) {
	if in.Secrets && !r.token.Role.Meets(access.Own) {
		return Configuration{}, r.token.Refusal(access.Own)
	}
	var root *cib.Element
	if in.Revision == 0 {
		root, err = r.cluster.Document(r.ctx)
	} else {
		root, err = view.Configuration(r.ctx, r.cluster, in.Revision)
	}
	if err == nil && !in.Secrets {
		root, _, err = view.Mask(r.ctx, r.cluster, root)
	}
	if err != nil {
		return Configuration{}, err
	}
	root.Ensure("status")
	return Configuration{string(root.XML())}, nil
}

func showSection(ctx context.Context, d *define.Document, in sectionPath) ([]view.Element, error) {
	parts, shown := slices.Collect(d.Section(in.Section).Elements()), []view.Element{}
	define.MaskPrivate(ctx, d.Root, parts...)
	for _, part := range parts {
		shown = append(shown, view.ElementOf(part))
	}
	return shown, nil
}

func compare(r *request, in diffQuery) (Difference, error) {
	if in.From == 0 {
		in.From = max(in.Number, 2) - 1
	}
	before, err := view.Configuration(r.ctx, r.cluster, in.From)
	if err != nil {
		return Difference{}, err
	}
	after, err := view.Configuration(r.ctx, r.cluster, in.Number)
	if err != nil {
		return Difference{}, err
	}
	hidden, err := r.cluster.HiddenPlaces(r.ctx)
	if err != nil {
		return Difference{}, err
	}
	return Difference{
		define.Diff(r.ctx, strconv.FormatUint(in.From, 10), before, strconv.FormatUint(in.Number, 10), after, hidden),
	}, nil
}

func optionRoutes() []route {
	maintaining := func(verb, value, summary, message string) route {
		return editing(
			steer("/"+verb, verb+"-cluster", summary),
			func(_ context.Context, d *define.Document, _ none) (change.Outcome, error) {
				return change.Done(d.SetProperties(cib.Pairs{{Name: "maintenance-mode", Value: value}}), "%s", message)
			},
		)
	}
	type ruledDefaults struct {
		defaultsPath
		Body Defaults
	}
	type setOfDefaults struct {
		defaultsPath
		idPath
	}
	return []route{
		reading(get("/properties", "show-properties", "Show the cluster properties that are set"),
			func(_ context.Context, d *define.Document, _ none) (Values, error) {
				set := values{}
				for _, pair := range d.Properties(time.Now()) {
					set[pair.Name] = pair.Value
				}
				return Values{set}, nil
			}),
		editing(alter(http.MethodPatch, "/properties", "set-properties", "Set cluster properties"),
			func(_ context.Context, d *define.Document, in struct{ Body Values }) (change.Outcome, error) {
				return change.Done(d.SetProperties(in.Body.Values.pairs()), "Updated the properties")
			}),
		maintaining("maintenance", "true", "Start, stop and recover nothing, on any node", "The cluster is in maintenance"),
		maintaining("unmaintenance", "false", "End the cluster's maintenance", "The cluster is out of maintenance"),
		editing(alter(http.MethodPatch, "/defaults/{section}", "set-defaults", "Set the defaults of resources or of operations"),
			func(_ context.Context, d *define.Document, in ruledDefaults) (change.Outcome, error) {
				return change.Done(d.SetDefaults(in.Section, in.Body.Rule, in.Body.Values.pairs()), "Updated the defaults")
			}),
		editing(alter(http.MethodDelete, "/defaults/{section}/{id}", "delete-defaults", "Remove a set of defaults"),
			func(_ context.Context, d *define.Document, in setOfDefaults) (change.Outcome, error) {
				return change.Done(d.RemoveDefaults(in.Section, in.ID), "Removed %s", in.ID)
			}),
	}
}

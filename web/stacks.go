package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"systole/ops/change"
	"systole/ops/define"
	"systole/ops/stacks"
	"systole/ops/view"
	"systole/stack/hot"
	"systole/stack/value"
)

// maxTemplates bounds a request that holds a stack's files.
const maxTemplates = 16 << 20

// Template is a stack's files, and how to evaluate them.
type Template struct {
	Files        values   `json:"files" doc:"The text of each file, by its relative path"`
	Template     string   `json:"template" doc:"The path of the template among the files"`
	Environments []string `json:"environments,omitempty" doc:"The paths of environments among the files; a later one wins"`
	Parameters   values   `json:"parameters,omitempty"`
	Adopt        bool     `json:"adopt,omitempty" doc:"Take over what exists under the same ids and belongs to no stack"`
	LeftOut      string   `json:"left_out,omitempty" enum:"refuse,reuse,reset" doc:"For parameters that only the last apply gave"`
}

// ExportedTemplate declares what the configuration has.
type ExportedTemplate struct {
	Template string   `json:"template"`
	LeftOut  []string `json:"left_out" doc:"The parts of the configuration that no stack manages"`
}

// StackDetail is one stack, with its outputs.
type StackDetail struct {
	stacks.Status
	Values   json.RawMessage  `json:"output_values"`
	Versions []stacks.Version `json:"versions" doc:"Those that are kept, oldest first"`
}

func stackRoutes() []route {
	type deletion struct {
		idPath
		Purge bool `query:"purge" doc:"Discard the stack's snapshots too"`
	}
	type rollback struct {
		idPath
		Version uint64 `query:"version" doc:"By default the one before the present one"`
	}
	return []route{
		answering(get("/stacks", "list-stacks", "List the stacks, what they own, and their drift"),
			func(r *request, _ none) ([]stacks.Status, error) {
				all, root, err := stacks.Read(r.ctx, r.cluster)
				statuses := []stacks.Status{}
				for _, s := range all {
					statuses = append(statuses, stacks.StatusOf(s, root))
				}
				return statuses, err
			}),
		answering(own(http.MethodGet, "/stacks/{id}", "show-stack", "Show a stack, with its outputs and its history"), showStack),
		answering(own(http.MethodGet, "/template", "export-template", "Export the configuration as a template"),
			func(r *request, in secretsQuery) (ExportedTemplate, error) {
				exported, err := stacks.Export(r.ctx, r.cluster, in.Secrets)
				if err != nil {
					return ExportedTemplate{}, err
				}
				return ExportedTemplate{string(exported.Template), list(exported.LeftOut)}, nil
			}),
		changingFully(own(http.MethodPost, "/stacks/{id}/rollback", "rollback-stack", "Go back to an earlier version of a stack"),
			func(r *request, in rollback) (Result, error) {
				return r.deploy(stacks.ToVersion(r.cluster, in.ID, int(in.Version)), "Rolled back the stack "+in.ID)
			}),
		changingFully(
			own(http.MethodPut, "/stacks/{id}", "apply-stack", "Create or update a stack"),
			applyStack,
		).takingUpTo(maxTemplates),
		changingFully(own(http.MethodDelete, "/stacks/{id}", "delete-stack", "Stop and remove what a stack owns"),
			func(r *request, in deletion) (Result, error) {
				return r.deploy(stacks.Deletion(r.cluster, in.ID, in.Purge), "Deleted the stack "+in.ID)
			}),
	}
}

func showStack(r *request, in idPath) (StackDetail, error) {
	all, root, err := stacks.Read(r.ctx, r.cluster)
	if err != nil {
		return StackDetail{}, err
	}
	s, err := stacks.Find(all, in.ID)
	if err != nil {
		return StackDetail{}, err
	}
	return StackDetail{stacks.StatusOf(s, root), json.RawMessage(value.JSON(s.Output())), list(stacks.History(s))}, nil
}

func applyStack(r *request, in withID[Template]) (Result, error) {
	folder, err := os.MkdirTemp("", "systole-stack-")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(folder)
	options, err := in.Body.unpack(folder)
	if err != nil {
		return Result{}, err
	}
	options.Name = in.ID
	leftOut := map[string]stacks.LeftOut{"reuse": stacks.ReuseLeftOut, "reset": stacks.ResetLeftOut}[in.Body.LeftOut]
	deployment := stacks.Template(r.cluster, stacks.TemplateOptions{Options: options, Adopt: in.Body.Adopt, LeftOut: leftOut})
	result, err := r.deploy(deployment, "Applied the stack "+in.ID)
	if err != nil {
		refusal := failureOf(err)
		refusal.Detail = strings.ReplaceAll(refusal.Detail, folder+"/", "")
		return Result{}, refusal
	}
	return result, nil
}

// unpack writes the files into a folder, since templates find one another by their paths.
func (t Template) unpack(folder string) (hot.Options, error) {
	for path, text := range t.Files {
		if !filepath.IsLocal(path) {
			return hot.Options{}, badField("body.files", "%.100q is not a relative path that stays among the files", path)
		}
		file := filepath.Join(folder, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)); err != nil {
			return hot.Options{}, badField("body.files", "%.100q cannot be a file beside the others", path)
		}
	}
	if _, given := t.Files[t.Template]; !given {
		return hot.Options{}, badField("body.template", "%.100q is not among the files", t.Template)
	}
	options := hot.Options{Template: filepath.Join(folder, t.Template), Parameters: t.Parameters}
	for _, path := range t.Environments {
		if _, given := t.Files[path]; !given {
			return hot.Options{}, badField("body.environments", "%.100q is not among the files", path)
		}
		options.Environments = append(options.Environments, filepath.Join(folder, path))
	}
	return options, nil
}

// deploy applies a stack. It always waits, since a resource that leaves the stack is removed only once it has stopped.
func (r *request) deploy(d *stacks.Deployment, message string) (Result, error) {
	d.Force, d.Revision = r.options.Force, r.options.Revision
	if r.options.DryRun {
		summary, err := d.Preview(r.ctx)
		if err != nil {
			return Result{}, err
		}
		return Result{Message: nothingChanged, Warnings: summary.Warnings, Revision: summary.Revision, Preview: &change.Preview{
			Diff: define.Diff(r.ctx, "now", summary.Before, "after", summary.After, nil), Changes: summary.Forecast.Changes,
			Problems: list(view.NewErrors(summary.Now, summary.Forecast.After)),
		}}, nil
	}
	summary, err := d.Commit(r.ctx)
	if err == nil {
		err = r.settle(r.ctx)
	}
	if err == nil {
		err = d.AwaitPromotions(r.ctx, func([]string) {})
	}
	if err != nil {
		return Result{}, err
	}
	if !summary.Changed {
		message = change.Unchanged
	}
	warnings, err := d.Conclude(r.ctx, false)
	result, unsettled := r.conclude(Result{Message: message, Warnings: append(summary.Warnings, warnings...)})
	return result, cmp.Or(err, unsettled)
}

package web

import (
	"context"
	"net/http"

	"systole/ops/change"
	"systole/ops/define"
)

// Alert is an alert, or one of its recipients. In an update, an empty value removes its name.
type Alert struct {
	Attributes values `json:"attributes,omitempty" doc:"Its id and description, and an alert's path or a recipient's value"`
	Options    values `json:"options,omitempty"`
	Meta       values `json:"meta,omitempty"`
}

func (a Alert) spec() define.Alert {
	return define.Alert{Attributes: a.Attributes.pairs(), Options: a.Options.pairs(), Meta: a.Meta.pairs()}
}

func alertRoutes() []route {
	return []route{
		editing(alter(http.MethodPost, "/alerts", "create-alert", "Add an alert"),
			func(_ context.Context, d *define.Document, in struct{ Body Alert }) (change.Outcome, error) {
				return created(d.CreateAlert("", in.Body.spec()))
			}),
		editing(alter(http.MethodPost, "/alerts/{id}/recipients", "add-recipient-to", "Add a recipient to an alert"),
			func(_ context.Context, d *define.Document, in withID[Alert]) (change.Outcome, error) {
				return created(d.CreateAlert(in.ID, in.Body.spec()))
			}),
		updating(alter(http.MethodPatch, "/alerts/{id}", "update-alert", "Change an alert or a recipient"),
			func(_ context.Context, d *define.Document, id string, body Alert) error {
				return d.UpdateAlert(id, body.spec())
			}),
		removing("/alerts", "alert or recipient", "alert", "recipient"),
	}
}

package view

import (
	"context"
	"time"

	"systole/internal/api"
)

// Act is one entry of the audit trail.
type Act struct {
	Sequence uint64    `json:"sequence"`
	At       time.Time `json:"at"`
	// Who sums up the next four fields: "alice (as root)", "token deploy" or "the agent of db".
	Who      string `json:"who"`
	User     string `json:"user"`
	Person   string `json:"person,omitempty"`
	Token    string `json:"token,omitempty"`
	Resource string `json:"agent_of,omitempty"`
	// Node and Program say where the command was run. Address is that of a client of the HTTP API.
	Node     string `json:"node"`
	Program  string `json:"program,omitempty"`
	Address  string `json:"address,omitempty"`
	What     string `json:"what"`
	Reason   string `json:"reason,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
	Routine  bool   `json:"routine,omitempty"`
}

// Audit returns who changed what, oldest first.
func Audit(ctx context.Context, c api.Transport, request api.AuditRequest) ([]Act, error) {
	acts, err := api.Audit.Call(ctx, c, request)
	shown := make([]Act, len(acts))
	for i, a := range acts {
		shown[i] = Act{
			Sequence: a.Sequence, At: a.At, Who: a.Actor(), User: a.User, Person: a.Origin.Person, Token: a.Origin.Token,
			Resource: a.Origin.Resource, Node: a.Node, Program: a.Origin.Program, Address: a.Origin.Address,
			What: a.What, Reason: a.Origin.Reason, Revision: a.Revision, Routine: a.Routine,
		}
	}
	return shown, err
}

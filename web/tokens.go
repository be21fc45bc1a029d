package web

import (
	"cmp"
	"net/http"
	"time"

	"systole/ops/access"
	"systole/ops/change"
)

// NewToken is a token to make.
type NewToken struct {
	Name     string `json:"name"`
	Role     string `json:"role" doc:"viewer, operator, admin, or acl:NAME for an ACL role"`
	Lifetime span   `json:"lifetime,omitempty" doc:"How long it lasts, such as 12h; by default 30d"`
}

func tokenRoutes() []route {
	return []route{
		answering(own(http.MethodGet, "/tokens", "list-tokens", "List the tokens, oldest first"),
			func(r *request, _ none) ([]access.Token, error) { return access.List(r.ctx, r.cluster) }).costing(waiting),
		changingFully(own(http.MethodPost, "/tokens", "create-token", "Make a token"), createToken),
		changing(
			own(http.MethodDelete, "/tokens/{id}", "revoke-token", "Revoke a token"),
			func(r *request, in idPath) (change.Outcome, error) {
				return change.Done(access.Revoke(r.ctx, r.cluster, in.ID), "Revoked the token %s", in.ID)
			},
		),
	}
}

func createToken(r *request, in struct{ Body NewToken }) (Result, error) {
	role, err := access.ParseRole(in.Body.Role)
	if err != nil {
		return Result{}, badField("body.role", "%v", err)
	}
	var text string
	result, err := r.apply(func() (_ change.Outcome, err error) {
		text, err = access.Create(r.ctx, r.cluster, in.Body.Name, role, cmp.Or(time.Duration(in.Body.Lifetime), access.DefaultLifetime))
		return created(in.Body.Name, err)
	})
	result.Token = text
	return result, err
}

package access

import (
	"context"

	"systole/internal/api"
)

// needOf returns the right that a method of the agent's API requires. A method that is not listed is for admins only.
func needOf(method string) Need {
	switch method {
	case api.Read.Name, api.Identify.Name, api.Settle.Name, api.Events.Name, api.CurrentPlan.Name, api.Revisions.Name,
		api.Stacks.Name, api.GetAttributes.Name, api.ListDevices.Name, api.ShowMembership.Name, api.Examine.Name,
		api.CheckFencing.Name, api.WebAuthority.Name, api.Audit.Name, api.ReadLog.Name, api.FenceWays.Name, api.AgentState.Name,
		api.ReadUsage.Name:
		return Watch
	case api.Commit.Name, api.Cleanup.Name, api.FenceNode.Name, api.ForgetFences.Name, api.SetTicket.Name:
		return Steer
	}
	return Own
}

// Guard wraps the agent's API so that it allows only what a token's role does. Calls are made in the token's name, as
// if on the given node. Replies still hold secrets: use [Masking] before handing them to the token's holder.
func Guard(agent api.Transport, token Token, node string) api.Transport {
	caller := api.Caller{Right: api.RightAdmin, User: "token " + token.Name, Node: node, ACLRole: token.Role.ACL()}
	if caller.ACLRole != "" {
		caller.Right = api.RightAgent
	}
	next := api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		call.Caller = caller
		if !token.Personal {
			call.Origin = api.Origin{
				Token:   token.Name,
				Address: call.Origin.Address,
				Program: call.Origin.Program,
				Reason:  call.Origin.Reason,
			}
		}
		return agent.RoundTrip(ctx, call)
	})
	if token.Role == Admin || caller.ACLRole != "" {
		return next
	}
	limited := api.Mux{}
	api.Commit.Handle(limited, func(ctx context.Context, _ api.Caller, request api.CommitRequest) (api.CommitReply, error) {
		return commitAsOperator(ctx, next, token, request)
	})
	return api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		if need := needOf(call.Method); !token.Role.Meets(need) {
			return nil, token.Refusal(need)
		}
		return limited.Before(next).RoundTrip(ctx, call)
	})
}

// Refusal is the error for a need that the token's role does not meet.
func (t Token) Refusal(need Need) error {
	return api.Errorf(api.CodeDenied, "the token %s has the role %s, and this needs %s", t.Name, t.Role, need.Least())
}

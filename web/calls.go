package web

import (
	"net/http"
	"reflect"

	"systole/internal/api"
	"systole/ops/access"
)

type callInput struct {
	Method     string `path:"method"`
	Repeatable bool   `query:"repeatable" doc:"The call may be sent again if its fate is unknown"`
	To         string `query:"to" doc:"The node that is to answer"`
	Reason     string `query:"reason"`
	Body       []byte
}

// callRoute carries the calls of the agent's own API, so that each native command works from another machine.
func callRoute() route {
	op := operation{http.MethodPost, "/calls/{method}", "call", access.Watch,
		"Carry a call of systole --cluster. Its messages are not stable, and each needs the role that its effect does"}
	return route{
		operation: op, inputs: []reflect.Type{reflect.TypeFor[callInput]()}, replyType: "application/vnd.msgpack",
		maxBody: maxConfiguration, serve: call,
	}
}

func call(r *request) (any, error) {
	var in callInput
	if err := bind(r.http, r.body, &in); err != nil {
		return nil, err
	}
	if r.token.Role.IsMasked() && (in.Method == api.Read.Name || in.Method == api.Revisions.Name) {
		end, err := r.server.limits.awaitTurn(r.ctx, computing)
		if err != nil {
			return nil, err
		}
		defer end()
	}
	origin := api.Origin{Program: "systole", Address: api.OriginOf(r.ctx).Address, Reason: in.Reason}
	sent := api.Call{Method: in.Method, Repeatable: in.Repeatable, To: in.To, Origin: origin, Body: in.Body}
	reply, err := access.Masking(r.cluster, r.token).RoundTrip(r.ctx, sent)
	if err != nil {
		return nil, err
	}
	allowWriting(r.writer)
	r.writer.Header().Set("Content-Type", "application/vnd.msgpack")
	_, _ = r.writer.Write(reply) // A client that has gone needs no answer.
	return written{}, nil
}

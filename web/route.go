package web

import (
	"context"
	"net/http"
	"reflect"
	"slices"

	"systole/ops/access"
	"systole/ops/define"
	"systole/ops/view"
)

// operation names a route, and says who may use it.
type operation struct {
	method, path string
	// id is its operationId in the OpenAPI document.
	id   string
	need access.Need
	// summary says what it does.
	summary string
}

// route is one operation of the API.
type route struct {
	operation
	// inputs are structs whose fields are the parameters, by their tags path and query, and the Body.
	inputs []reflect.Type
	// output is the type of the JSON reply, unless replyType names another media type.
	output    reflect.Type
	replyType string
	load      load
	maxBody   int64
	serve     func(*request) (reply any, err error)
}

func routes() []route {
	return slices.Concat(statusRoutes(), nodeRoutes(), resourceRoutes(), definitionRoutes(), configurationRoutes(),
		fencingRoutes(), stackRoutes(), memberRoutes(), recordRoutes(), upkeepRoutes(),
		tokenRoutes(), []route{streamRoute(), callRoute()})
}

// none is the input of a route that takes nothing.
type none struct{}

// get names an operation that any token may read.
func get(path, id, summary string) operation {
	return operation{http.MethodGet, path, id, access.Watch, summary}
}

// steer names an operation that an operator may use.
func steer(path, id, summary string) operation {
	return operation{http.MethodPost, path, id, access.Steer, summary}
}

// alter names an operation that changes what is defined.
func alter(method, path, id, summary string) operation {
	return operation{method, path, id, access.Define, summary}
}

// own names an operation that only an admin may use.
func own(method, path, id, summary string) operation {
	return operation{method, path, id, access.Own, summary}
}

// answering makes a route that binds its input, and replies with what answer returns.
func answering[In, Out any](op operation, answer func(*request, In) (Out, error)) route {
	return route{
		operation: op, inputs: []reflect.Type{reflect.TypeFor[In]()}, output: reflect.TypeFor[Out](), load: computing,
		serve: func(r *request) (any, error) {
			var in In
			if err := bind(r.http, r.body, &in); err != nil {
				return nil, err
			}
			return answer(r, in)
		},
	}
}

// viewing makes a route that answers from the cluster's present state.
func viewing[In, Out any](op operation, answer func(*view.Cluster, In) (Out, error)) route {
	return answering(op, func(r *request, in In) (out Out, err error) {
		now, err := view.Read(r.ctx, r.cluster)
		if err != nil {
			return out, err
		}
		return answer(now, in)
	})
}

// reading makes a route that answers from the configuration, without its evident secrets.
func reading[In, Out any](op operation, answer func(context.Context, *define.Document, In) (Out, error)) route {
	return answering(op, func(r *request, in In) (out Out, err error) {
		d, err := view.Document(r.ctx, r.cluster)
		if err != nil {
			return out, err
		}
		return answer(r.ctx, d, in)
	})
}

func (r route) costing(cost load) route {
	r.load = cost
	return r
}

func (r route) takingUpTo(bytes int64) route {
	r.maxBody = bytes
	return r
}

// bodyLimit returns the largest body that the route accepts from a role.
// Only a role that may change something gets more than maxBody.
func (r route) bodyLimit(role access.Role) int64 {
	if r.maxBody == 0 || !role.Meets(access.Steer) {
		return maxBody
	}
	return r.maxBody
}

func (r route) replying(mediaType string) route {
	r.replyType = mediaType
	return r
}

// list returns an empty slice for nil, so that JSON has [] and not null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"systole/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

// TestOpenAPIDocumentIsCurrent makes the document from the routes, and compares it with the one that is served.
func TestOpenAPIDocumentIsCurrent(t *testing.T) {
	want, err := json.MarshalIndent(describe(t, routes()), "", " ")
	testenv.Must(t, err)
	want = append(want, '\n')
	if *update {
		testenv.Must(t, os.WriteFile("openapi.json", want, 0o644))
	} else if !bytes.Equal(document, want) {
		t.Error("web/openapi.json is out of date; run: go test ./web -run OpenAPIDocument -update")
	}
}

func describe(t *testing.T, all []route) *huma.OpenAPI {
	huma.DefaultArrayNullable = false
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaNamer())
	schemas.RegisterTypeAlias(reflect.TypeFor[span](), reflect.TypeFor[string]())
	described := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{Title: "Systole", Version: "1", Description: "Watch and change a Systole cluster. " +
			"Each operation names, as x-role, the least role that may use it. Later builds may add fields to a reply."},
		Servers:  []*huma.Server{{URL: Prefix}},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			Responses: map[string]*huma.Response{"Failure": {
				Description: "Nothing was changed, unless the kind is unknown, timeout or failed",
				Content:     content("application/problem+json", schemas.Schema(reflect.TypeFor[Failure](), true, "")),
			}},
		},
	}
	replies := map[string]bool{}
	for _, r := range all {
		if r.output != nil {
			markUsed(schemas, schemas.Schema(r.output, true, ""), replies)
		}
	}
	markUsed(schemas, schemas.Schema(reflect.TypeFor[Failure](), true, ""), replies)
	// A client must go on working when a later build adds a field to a reply.
	for name := range replies {
		schemas.SchemaFromRef(name).AdditionalProperties = nil
	}
	ids := map[string]bool{}
	for _, r := range all {
		if ids[r.id] {
			t.Errorf("two routes have the id %s", r.id)
		}
		ids[r.id] = true
		described.AddOperation(describeRoute(schemas, r))
	}
	return described
}

// schemaNamer names a schema after its type, and puts the package's name first where two types would share one.
func schemaNamer() func(reflect.Type, string) string {
	owners := map[string]reflect.Type{}
	return func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		name := huma.DefaultSchemaNamer(t, hint)
		if owners[name] != nil && owners[name] != t {
			prefix := path.Base(t.PkgPath())
			name = strings.ToUpper(prefix[:1]) + prefix[1:] + name
		}
		owners[name] = t
		return name
	}
}

func markUsed(schemas huma.Registry, schema *huma.Schema, used map[string]bool) {
	if schema == nil || used[schema.Ref] {
		return
	}
	if schema.Ref != "" {
		used[schema.Ref] = true
		schema = schemas.SchemaFromRef(schema.Ref)
	}
	for _, part := range append(slices.Collect(maps.Values(schema.Properties)), schema.Items) {
		markUsed(schemas, part, used)
	}
}

func content(mediaType string, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: schema}}
}

func describeRoute(schemas huma.Registry, r route) *huma.Operation {
	var reply *huma.Schema
	if r.output != nil {
		reply = schemas.Schema(r.output, true, "")
	}
	op := &huma.Operation{
		Method: r.method, Path: r.path, OperationID: r.id, Summary: r.summary, Tags: []string{strings.Split(r.path, "/")[1]},
		Extensions: map[string]any{"x-role": r.need.Least()},
		Responses: map[string]*huma.Response{
			"200":     {Description: "Success", Content: content(cmp.Or(r.replyType, "application/json"), reply)},
			"default": {Ref: "#/components/responses/Failure"},
		},
	}
	for _, input := range r.inputs {
		for _, field := range reflect.VisibleFields(input) {
			describeInput(schemas, op, field)
		}
	}
	return op
}

func describeInput(schemas huma.Registry, op *huma.Operation, field reflect.StructField) {
	for _, place := range []string{"path", "query"} {
		if name := field.Tag.Get(place); name != "" {
			schema := huma.SchemaFromField(schemas, field, "")
			op.Parameters = append(op.Parameters,
				&huma.Param{Name: name, In: place, Required: place == "path", Description: schema.Description, Schema: schema})
			schema.Description = ""
		}
	}
	switch {
	case field.Name != "Body" || field.Type == reflect.TypeFor[none]():
	case field.Type == reflect.TypeFor[[]byte]():
		op.RequestBody = &huma.RequestBody{Required: true, Content: content("application/vnd.msgpack", nil)}
	default:
		schema := schemas.Schema(field.Type, true, fmt.Sprint(op.OperationID, "Body"))
		isRequired := len(schemas.SchemaFromRef(schema.Ref).Required) > 0
		op.RequestBody = &huma.RequestBody{Required: isRequired, Content: content("application/json", schema)}
	}
}

package web

import (
	"context"
	"net/http"

	"systole/ops/define"
)

func tagRoutes() []route {
	return []route{
		updating(alter(http.MethodPost, "/tags/{id}/add", "add-to-tag", "Tag resources; the tag is made if need be"),
			func(_ context.Context, d *define.Document, id string, body Members) error {
				return d.Tag(id, body.Resources)
			}),
		updating(alter(http.MethodPost, "/tags/{id}/remove", "remove-from-tag", "Take resources out of a tag"),
			func(_ context.Context, d *define.Document, id string, body Members) error {
				return d.Untag(id, body.Resources)
			}),
		removing("/tags", "tag", "tag"),
	}
}

package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/client"
)

// isShortName reports whether an image's name leaves its registry out, as "redis:7" does.
func isShortName(image string) bool {
	named, err := reference.ParseNormalizedNamed(image)
	return err == nil && !strings.HasPrefix(image, reference.Domain(named)+"/")
}

// libpod is Podman's own API. Its Docker-compatible one takes every short name for one of docker.io,
// where this one resolves it as the podman command does, by the aliases and search list of registries.conf.
type libpod struct{ *client.Client }

// request makes one call, and passes each JSON message of the answer to a function.
func (p libpod) request(ctx context.Context, method, path string, each func(libpodMessage)) error {
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return p.Dialer()(ctx) },
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://podman/v3.0.0/libpod"+path, nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return unreachable{err}
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return cerrdefs.ErrNotFound
	}
	for messages := json.NewDecoder(response.Body); ; {
		var message libpodMessage
		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != "" || response.StatusCode != http.StatusOK:
			return errors.New(strings.TrimSpace(message.Error + message.Message))
		}
		each(message)
	}
}

// libpodMessage has the fields that are used of an image's description, a pull's progress and an error.
type libpodMessage struct{ ID, Error, Message string }

// imageID returns the id of the image on this node that a name stands for.
func (p libpod) imageID(ctx context.Context, name string) (id string, err error) {
	err = p.request(ctx, http.MethodGet, "/images/"+url.PathEscape(name)+"/json", func(m libpodMessage) { id = m.ID })
	return id, err
}

// pull fetches an image with the logins that Podman has stored, and returns its id.
func (p libpod) pull(ctx context.Context, name string, r *request) (id string, err error) {
	query := url.Values{"reference": {name}, "quiet": {"true"}}
	if platform := r.ociPlatform(); platform != nil {
		query.Set("OS", platform.OS)
		query.Set("Arch", platform.Architecture)
		query.Set("Variant", platform.Variant)
	}
	err = p.request(ctx, http.MethodPost, "/images/pull?"+query.Encode(), func(m libpodMessage) { id = m.ID })
	if err == nil && id == "" {
		err = fmt.Errorf("no image of the name %s was found", name)
	}
	return id, err
}

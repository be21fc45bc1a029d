package container

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"github.com/kballard/go-shellquote"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"systole/cib"
	"systole/executor/driver"
	"systole/internal/wake"
)

// request reads the action's parameters.
func (j job) request() (*request, error) {
	r, err := parseOptions(j.param("run_opts"))
	if err != nil {
		return nil, err
	}
	r.config.Image = j.param("image")
	if r.config.Image == "" {
		return nil, errors.New(`parameter "image" is required`)
	}
	if r.config.Cmd, err = shellquote.Split(j.param("run_cmd")); err != nil {
		return nil, fmt.Errorf("the container's command: %w", err)
	}
	if len(r.config.Cmd) == 0 {
		r.config.Cmd = nil // which, unlike an empty list, leaves the image's own
	}
	return r, nil
}

func (j job) start(ctx context.Context, c *client.Client) (driver.Result, error) {
	r, err := j.request()
	if err != nil {
		return driver.Exitf(cib.ExitNotConfigured, "%v", err), nil
	}
	if err := errors.Join(r.readFiles(), r.adapt(j.engine, c.ClientVersion())); err != nil {
		return driver.Result{}, err
	}
	if err := j.ensureRunning(ctx, c, r); err != nil {
		return driver.Result{}, err
	}
	for {
		found, err := j.inspect(ctx, c)
		if err != nil {
			return driver.Result{}, err
		}
		result, err := j.monitor(ctx, c)
		// A service that has just begun may fail its checks for a while.
		unproven := result.Succeeded() && isRunning(found) && j.health(found) == container.Starting
		if err != nil || !unproven && result.Code != cib.ExitError {
			return result, err
		}
		if !wake.After(ctx, retryPause) {
			message := "container " + j.name + " did not become healthy: " + result.Reason
			return driver.Result{}, errors.New(strings.TrimSuffix(message, ": "))
		}
	}
}

// ensureRunning launches the container unless it runs. It waits for the engine to finish removing an earlier one.
func (j job) ensureRunning(ctx context.Context, c *client.Client, r *request) error {
	for {
		found, err := j.inspect(ctx, c)
		if err != nil || isRunning(found) {
			return err
		}
		err = j.launch(ctx, c, r, found)
		mayPass := err != nil && (isLeaving(found) || isNameBusy(err))
		if !mayPass || !wake.After(ctx, retryPause) {
			return err
		}
	}
}

func isLeaving(found *container.InspectResponse) bool {
	return found != nil && (found.State.Status == container.StateRemoving || found.State.Status == "stopping")
}

// isNameBusy reports whether an earlier container, on its way out, was in the way. Podman gives that no status code of its own.
func isNameBusy(err error) bool {
	return cerrdefs.IsConflict(err) || err != nil && strings.Contains(err.Error(), "name is already in use")
}

// launch starts the container, in place of any stopped one that is not to be reused.
func (j job) launch(ctx context.Context, c *client.Client, r *request, stopped *container.InspectResponse) error {
	for folder := range strings.SplitSeq(j.param("mount_points"), ",") {
		if _, err := os.Stat(folder); folder != "" && err != nil {
			if err := os.MkdirAll(folder, 0o755); err != nil {
				return err
			}
		}
	}
	if guest := j.guestName(); guest != "" {
		if err := j.issueCredential(ctx, guest); err != nil {
			return err
		}
	}
	if stopped != nil && j.enabled("reuse") {
		return c.ContainerStart(ctx, stopped.ID, container.StartOptions{})
	}
	if stopped != nil {
		err := c.ContainerRemove(ctx, stopped.ID, container.RemoveOptions{Force: true})
		if err != nil && !cerrdefs.IsNotFound(err) {
			return err
		}
	}
	return j.create(ctx, c, *r)
}

// create makes the container and starts it. It works on a copy of the request, since it may be tried again.
func (j job) create(ctx context.Context, c *client.Client, r request) error {
	r.host.Binds, r.config.Env = slices.Clone(r.host.Binds), slices.Clone(r.config.Env)
	described, err := j.fetchImage(ctx, c, &r)
	if guest := j.guestName(); err == nil && guest != "" {
		err = r.hostGuest(j.credentialPath(guest), described)
	}
	if err != nil {
		return err
	}
	if r.endpoint.MacAddress != "" && versions.LessThan(c.ClientVersion(), endpointMACVersion) {
		// Podman reads the address only from the network's settings, whatever version it names.
		// For that version, the client would refuse to send it there.
		if c, err = j.engine.newClient(client.WithVersion(endpointMACVersion)); err != nil {
			return err
		}
		defer c.Close()
	}
	created, err := c.ContainerCreate(ctx, &r.config, &r.host, r.networking(), r.ociPlatform(), j.name)
	if err != nil {
		return err
	}
	return c.ContainerStart(ctx, created.ID, container.StartOptions{})
}

func (r *request) networking() *network.NetworkingConfig {
	if r.endpoint.IPAMConfig == nil && r.endpoint.Aliases == nil && r.endpoint.MacAddress == "" {
		return nil
	}
	name := string(r.host.NetworkMode)
	if name == "" {
		name = network.NetworkDefault
	}
	return &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{name: &r.endpoint}}
}

func (r *request) ociPlatform() *oci.Platform {
	if r.platform == "" {
		return nil
	}
	parts := append(strings.Split(r.platform, "/"), "", "")
	return &oci.Platform{OS: parts[0], Architecture: parts[1], Variant: parts[2]}
}

// fetchImage describes the request's image, which it pulls if need be. A short name on Podman is replaced by the image's id.
func (j job) fetchImage(ctx context.Context, c *client.Client, r *request) (image.InspectResponse, error) {
	name, byLibpod := r.config.Image, j.engine.isPodman() && isShortName(r.config.Image)
	var err error
	if byLibpod {
		r.config.Image, err = libpod{c}.imageID(ctx, name)
	} else {
		_, err = c.ImageInspect(ctx, name)
	}
	missing := cerrdefs.IsNotFound(err)
	switch {
	case err != nil && !missing:
		return image.InspectResponse{}, err
	case !missing && r.pull != "always":
	case r.pull == "never" || r.pull == "missing" && !j.enabled("allow_pull"):
		return image.InspectResponse{}, fmt.Errorf("image %s is not on this node, and may not be pulled", name)
	case byLibpod:
		r.config.Image, err = libpod{c}.pull(ctx, name, r)
	default:
		err = pull(ctx, c, name, r.platform)
	}
	if err != nil {
		return image.InspectResponse{}, fmt.Errorf("pulling %s: %w", name, err)
	}
	return c.ImageInspect(ctx, r.config.Image)
}

func pull(ctx context.Context, c *client.Client, name, platform string) error {
	progress, err := c.ImagePull(ctx, name, image.PullOptions{RegistryAuth: registryLogin(name), Platform: platform})
	if err != nil {
		return err
	}
	defer progress.Close()
	for messages := json.NewDecoder(progress); ; {
		var message struct{ Error string }
		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != "":
			return errors.New(message.Error)
		}
	}
}

// registryLogin returns what "docker login" stored for an image's registry, or "".
func registryLogin(name string) string {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return ""
	}
	folder := os.Getenv("DOCKER_CONFIG")
	if folder == "" {
		folder = "/root/.docker"
	}
	var stored struct {
		Auths map[string]registry.AuthConfig
	}
	content, _ := os.ReadFile(filepath.Join(folder, "config.json"))
	_ = json.Unmarshal(content, &stored) // without a login the pull is anonymous
	server := reference.Domain(named)
	if server == "docker.io" {
		server = "https://index.docker.io/v1/"
	}
	login, found := stored.Auths[server]
	if !found {
		return ""
	}
	pair, _ := base64.StdEncoding.DecodeString(login.Auth)
	login.Username, login.Password, _ = strings.Cut(string(pair), ":")
	login.Auth, login.ServerAddress = "", server
	encoded, _ := registry.EncodeAuthConfig(login)
	return encoded
}

package container

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/versions"
)

// The versions of the API that brought a network's MAC address, and --health-start-interval.
const (
	endpointMACVersion   = "1.44"
	startIntervalVersion = "1.44"
)

// parseSecurityOption reads a value of --security-opt, in its present spelling or its older one with a colon.
func parseSecurityOption(text string) (string, error) {
	if !strings.Contains(text, "=") {
		text = strings.Replace(text, ":", "=", 1)
	}
	// The last three are Podman's own.
	known := []string{"label", "apparmor", "seccomp", "systempaths", "writable-cgroups", "mask", "unmask", "proc-opts"}
	switch name, setting, _ := strings.Cut(text, "="); {
	case name == "no-new-privileges":
	case name == "systempaths" && setting != "unconfined":
		return text, errors.New("systempaths can only be unconfined")
	case !slices.Contains(known, name) || setting == "":
		return text, errors.New("it must be no-new-privileges, or one of " + strings.Join(known, "=, ") + "= with a value")
	}
	return text, nil
}

// adapt turns what the docker command would handle itself into what one engine's API takes.
func (r *request) adapt(e *engine, apiVersion string) error {
	// An engine that started a container by itself would do so on a node that was fenced, as soon as that boots.
	r.host.RestartPolicy = container.RestartPolicy{Name: container.RestartPolicyDisabled}
	if versions.LessThan(apiVersion, endpointMACVersion) && !e.isPodman() {
		//nolint:staticcheck // The deprecated field is the only one that these versions know.
		r.config.MacAddress, r.endpoint.MacAddress = r.endpoint.MacAddress, ""
	}
	if versions.LessThan(apiVersion, startIntervalVersion) && r.config.Healthcheck != nil {
		r.config.Healthcheck.StartInterval = 0 // Such an engine checks at the usual interval from the beginning.
	}
	options := r.host.SecurityOpt
	r.host.SecurityOpt = nil
	for _, option := range options {
		if err := r.addSecurityOption(e, option); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) addSecurityOption(e *engine, option string) error {
	name, setting, _ := strings.Cut(option, "=")
	switch {
	case name == "systempaths" && e.isPodman():
		option = "unmask=ALL"
	case name == "systempaths":
		r.host.MaskedPaths, r.host.ReadonlyPaths = []string{}, []string{}
		return nil
	case option == "seccomp=builtin" && e.isPodman():
		return nil
	case name == "seccomp" && setting != "unconfined" && setting != "builtin" && !e.isPodman():
		// Docker takes the profile itself, and Podman its path.
		profile, err := os.ReadFile(setting)
		if err != nil {
			return err
		}
		option = "seccomp=" + string(profile)
	}
	r.host.SecurityOpt = append(r.host.SecurityOpt, option)
	return nil
}

package container

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/docker/api/types/blkiodev"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/go-units"
	"github.com/spf13/pflag"
)

// flagSet declares the options of "docker run".
type flagSet struct{ *pflag.FlagSet }

// pairs declares an option that is repeated with NAME=VALUE.
func (f flagSet) pairs(name, short string, into *map[string]string) {
	f.FuncP(name, short, "", func(pair string) error {
		key, value, _ := strings.Cut(pair, "=")
		put(into, key, value)
		return nil
	})
}

func put[V any](into *map[string]V, key string, value V) {
	if *into == nil {
		*into = map[string]V{}
	}
	(*into)[key] = value
}

// These return the function that takes an option's value into a field.

func value[T any](into *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) { *into, err = parse(text); return err }
}

func pointer[T any](into **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error { *into = new(T); return value(*into, parse)(text) }
}

func appended[T any](into *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		element, err := parse(text)
		*into = append(*into, element)
		return err
	}
}

func text[T ~string](into *T) func(string) error {
	return func(text string) error { *into = T(text); return nil }
}

func oneOf(into *string, choices ...string) func(string) error {
	return func(text string) error {
		*into = text
		if !slices.Contains(choices, text) {
			return errors.New("it must be one of " + strings.Join(choices, ", "))
		}
		return nil
	}
}

func parseText(text string) (string, error) { return text, nil }
func parseInt64(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }

func parseMAC(text string) (string, error) {
	_, err := net.ParseMAC(text)
	return text, err
}

func parseIP(text string) (string, error) {
	_, err := netip.ParseAddr(text)
	return text, err
}

func parseSize(text string) (int64, error) {
	if text == "-1" {
		return -1, nil
	}
	return units.RAMInBytes(text)
}

func parseCPUs(text string) (int64, error) {
	cpus, err := strconv.ParseFloat(text, 64)
	return int64(math.Round(cpus * 1e9)), err
}

// parseHost reads NAME:ADDRESS or NAME=ADDRESS.
func parseHost(text string) (string, error) {
	i := strings.IndexAny(text, ":=")
	if i <= 0 {
		return "", errors.New("it must be NAME:ADDRESS")
	}
	return text[:i] + ":" + strings.Trim(text[i+1:], "[]"), nil
}

// parseDevice reads HOST[:CONTAINER][:PERMISSIONS].
func parseDevice(text string) (container.DeviceMapping, error) {
	parts := strings.Split(text, ":")
	device := container.DeviceMapping{PathOnHost: parts[0], PathInContainer: parts[0], CgroupPermissions: "rwm"}
	if last := parts[len(parts)-1]; len(parts) > 1 && strings.Trim(last, "rwm") == "" {
		device.CgroupPermissions, parts = last, parts[:len(parts)-1]
	}
	device.PathInContainer = parts[len(parts)-1]
	if len(parts) > 2 {
		return device, errors.New("it must be HOST[:CONTAINER][:PERMISSIONS]")
	}
	return device, nil
}

// parseThrottle reads DEVICE:RATE.
func parseThrottle(text string) (*blkiodev.ThrottleDevice, error) {
	path, rate, _ := strings.Cut(text, ":")
	n, err := units.RAMInBytes(rate)
	return &blkiodev.ThrottleDevice{Path: path, Rate: uint64(n)}, err
}

// parseGPUs reads "all", a count, or device=ID,ID.
func parseGPUs(text string) (container.DeviceRequest, error) {
	request := container.DeviceRequest{Capabilities: [][]string{{"gpu"}}}
	var err error
	if ids, ok := strings.CutPrefix(strings.Trim(text, `"`), "device="); ok {
		request.DeviceIDs = strings.Split(ids, ",")
	} else if text == "all" {
		request.Count = -1
	} else {
		request.Count, err = strconv.Atoi(text)
	}
	return request, err
}

func parseMount(spec string) (mount.Mount, error) {
	m := mount.Mount{Type: mount.TypeVolume}
	var bind mount.BindOptions
	var tmpfs mount.TmpfsOptions
	volume := mount.VolumeOptions{DriverConfig: &mount.Driver{}}
	pair := func(into *map[string]string) func(string) error {
		return func(text string) error { k, v, _ := strings.Cut(text, "="); put(into, k, v); return nil }
	}
	setters := map[string]func(string) error{
		"type": text(&m.Type), "source": text(&m.Source), "src": text(&m.Source),
		"target": text(&m.Target), "dst": text(&m.Target), "destination": text(&m.Target),
		"readonly": value(&m.ReadOnly, strconv.ParseBool),
		"ro":       value(&m.ReadOnly, strconv.ParseBool), "consistency": text(&m.Consistency),
		"bind-propagation": text(&bind.Propagation), "bind-nonrecursive": value(&bind.NonRecursive, strconv.ParseBool),
		"volume-nocopy": value(&volume.NoCopy, strconv.ParseBool), "volume-subpath": text(&volume.Subpath),
		"volume-driver": text(&volume.DriverConfig.Name), "volume-opt": pair(&volume.DriverConfig.Options),
		"volume-label": pair(&volume.Labels), "tmpfs-size": value(&tmpfs.SizeBytes, parseSize),
		"tmpfs-mode": value(&tmpfs.Mode, func(text string) (os.FileMode, error) {
			mode, err := strconv.ParseUint(text, 8, 32)
			return os.FileMode(mode), err
		}),
	}
	fields, err := csv.NewReader(strings.NewReader(spec)).Read()
	for _, field := range fields {
		key, text, given := strings.Cut(field, "=")
		key = strings.ToLower(key)
		if !given {
			text = "true"
		}
		if setters[key] == nil {
			return m, fmt.Errorf("a mount has no setting %q", key)
		}
		err = errors.Join(err, setters[key](text))
		switch kind, _, _ := strings.Cut(key, "-"); kind {
		case "bind":
			m.BindOptions = &bind
		case "volume":
			m.VolumeOptions = &volume
		case "tmpfs":
			m.TmpfsOptions = &tmpfs
		}
	}
	if err == nil && m.Target == "" {
		err = errors.New("a mount needs a target")
	}
	return m, err
}

// readFiles takes in the files that the options name, and the variables that they
// pass on from this process, as the docker command does.
func (r *request) readFiles() error {
	variables, errVariables := settingsIn(r.envFiles)
	variables = append(variables, r.config.Env...)
	r.config.Env = nil
	for _, variable := range variables {
		if inherited, set := os.LookupEnv(variable); set {
			variable += "=" + inherited
		}
		r.config.Env = append(r.config.Env, variable)
	}
	labels, errLabels := settingsIn(r.labelFiles)
	for _, label := range slices.Backward(labels) {
		key, value, _ := strings.Cut(label, "=")
		if _, set := r.config.Labels[key]; !set {
			put(&r.config.Labels, key, value)
		}
	}
	return errors.Join(errVariables, errLabels)
}

// settingsIn returns the lines of some files, without blank lines and comments.
func settingsIn(paths []string) ([]string, error) {
	var settings []string
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
			line = strings.TrimLeft(strings.TrimRight(line, "\r\n"), " \t")
			if line != "" && line[0] != '#' {
				settings = append(settings, line)
			}
		}
	}
	return settings, nil
}

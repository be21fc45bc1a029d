package container

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/go-connections/nat"
	"github.com/docker/go-units"
	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"
)

// request is what "docker run" would ask the engine to create.
type request struct {
	config   container.Config
	host     container.HostConfig
	endpoint network.EndpointSettings
	platform string
	// pull is missing, always or never.
	pull string
	// files are read when the container starts: only that node need have them.
	envFiles, labelFiles []string
}

// CheckOptions reports whether a bundle's options can be carried out.
func CheckOptions(options string) error {
	r, err := parseOptions(options)
	if err == nil && !r.host.RestartPolicy.IsNone() {
		return errors.New("the container option --restart lets the engine start the container by itself, " +
			"even on a node that was fenced; leave it out, since the cluster restarts containers")
	}
	return err
}

// parseOptions reads the options of "docker run". It refuses those it cannot honour.
func parseOptions(options string) (*request, error) {
	words, err := shellquote.Split(options)
	if err != nil {
		return nil, fmt.Errorf("container options: %w", err)
	}
	r := &request{pull: "missing"}
	flags := flagSet{pflag.NewFlagSet("run", pflag.ContinueOnError)}
	flags.SetOutput(io.Discard)
	r.processFlags(flags)
	r.networkFlags(flags)
	r.storageFlags(flags)
	r.isolationFlags(flags)
	r.limitFlags(flags)
	r.healthFlags(flags)
	if err := flags.Parse(words); err != nil {
		var unknown *pflag.NotExistError
		if errors.As(err, &unknown) {
			return nil, fmt.Errorf("container option %q is not supported; docs/bundles.md lists those that are",
				unknown.GetSpecifiedName())
		}
		return nil, fmt.Errorf("container options: %w", err)
	}
	if flags.NArg() > 0 {
		return nil, errors.New("container options hold a word that belongs to no option: quote a value that has spaces")
	}
	return r, nil
}

func (r *request) processFlags(f flagSet) {
	c, h := &r.config, &r.host
	f.StringVarP(&c.User, "user", "u", "", "")
	f.StringVarP(&c.WorkingDir, "workdir", "w", "", "")
	f.StringVar(&c.StopSignal, "stop-signal", "", "")
	f.StringVar(&r.platform, "platform", "", "")
	f.StringVar(&h.Runtime, "runtime", "", "")
	f.StringVar(&h.LogConfig.Type, "log-driver", "", "")
	f.StringArrayVarP(&c.Env, "env", "e", nil, "")
	f.StringArrayVar(&r.envFiles, "env-file", nil, "")
	f.StringArrayVar(&r.labelFiles, "label-file", nil, "")
	f.StringArrayVar(&h.GroupAdd, "group-add", nil, "")
	f.BoolVarP(&c.Tty, "tty", "t", false, "")
	f.BoolVarP(&c.OpenStdin, "interactive", "i", false, "")
	f.BoolVar(&h.AutoRemove, "rm", false, "")
	f.BoolP("detach", "d", true, "")
	f.BoolP("quiet", "q", true, "")
	f.pairs("label", "l", &c.Labels)
	f.pairs("annotation", "", &h.Annotations)
	f.pairs("log-opt", "", &h.LogConfig.Config)
	f.BoolFunc("init", "", pointer(&h.Init, strconv.ParseBool))
	f.Func("stop-timeout", "", pointer(&c.StopTimeout, strconv.Atoi))
	f.Func("entrypoint", "", func(program string) error { c.Entrypoint = []string{program}; return nil })
	f.Func("pull", "", oneOf(&r.pull, "missing", "always", "never"))
	f.Func("restart", "", func(policy string) (err error) {
		name, retries, limited := strings.Cut(policy, ":")
		h.RestartPolicy = (container.RestartPolicy{Name: container.RestartPolicyMode(name)})
		if limited {
			h.RestartPolicy.MaximumRetryCount, err = strconv.Atoi(retries)
		}
		return errors.Join(err, container.ValidateRestartPolicy(h.RestartPolicy))
	})
}

func (r *request) networkFlags(f flagSet) {
	c, h := &r.config, &r.host
	f.StringVarP(&c.Hostname, "hostname", "h", "", "")
	f.StringVar(&c.Domainname, "domainname", "", "")
	f.Func("mac-address", "", value(&r.endpoint.MacAddress, parseMAC))
	f.Func("dns", "", appended(&h.DNS, parseIP))
	f.StringArrayVar(&h.DNSSearch, "dns-search", nil, "")
	f.StringArrayVar(&h.Links, "link", nil, "")
	f.BoolVarP(&h.PublishAllPorts, "publish-all", "P", false, "")
	for _, name := range []string{"network", "net"} {
		f.Func(name, "", text(&h.NetworkMode))
		f.Func(name+"-alias", "", appended(&r.endpoint.Aliases, parseText))
	}
	for _, name := range []string{"dns-option", "dns-opt"} {
		f.Func(name, "", appended(&h.DNSOptions, parseText))
	}
	f.Func("add-host", "", appended(&h.ExtraHosts, parseHost))
	addresses := func() *network.EndpointIPAMConfig {
		if r.endpoint.IPAMConfig == nil {
			r.endpoint.IPAMConfig = &network.EndpointIPAMConfig{}
		}
		return r.endpoint.IPAMConfig
	}
	f.Func("ip", "", func(ip string) error { return value(&addresses().IPv4Address, parseIP)(ip) })
	f.Func("ip6", "", func(ip string) error { return value(&addresses().IPv6Address, parseIP)(ip) })
	f.Func("expose", "", func(ports string) error { return r.expose(ports, false) })
	f.FuncP("publish", "p", "", func(ports string) error { return r.expose(ports, true) })
}

func (r *request) expose(spec string, publish bool) error {
	mappings, err := nat.ParsePortSpec(bracketed(spec))
	if r.config.ExposedPorts == nil {
		r.config.ExposedPorts, r.host.PortBindings = nat.PortSet{}, nat.PortMap{}
	}
	for _, m := range mappings {
		r.config.ExposedPorts[m.Port] = struct{}{}
		if publish {
			r.host.PortBindings[m.Port] = append(r.host.PortBindings[m.Port], m.Binding)
		}
	}
	return err
}

// bracketed puts the IPv6 address of ADDRESS:PORT:PORT in the brackets that a
// bundle's port mappings leave out.
func bracketed(spec string) string {
	parts := strings.Split(spec, ":")
	if n := len(parts) - 2; n > 1 && spec[0] != '[' {
		return "[" + strings.Join(parts[:n], ":") + "]:" + strings.Join(parts[n:], ":")
	}
	return spec
}

func (r *request) storageFlags(f flagSet) {
	h := &r.host
	f.BoolVar(&h.ReadonlyRootfs, "read-only", false, "")
	f.StringVar(&h.VolumeDriver, "volume-driver", "", "")
	f.StringArrayVar(&h.VolumesFrom, "volumes-from", nil, "")
	f.pairs("storage-opt", "", &h.StorageOpt)
	f.Func("mount", "", appended(&h.Mounts, parseMount))
	f.Func("shm-size", "", value(&h.ShmSize, parseSize))
	f.Func("tmpfs", "", func(spec string) error {
		path, options, _ := strings.Cut(spec, ":")
		put(&h.Tmpfs, path, options)
		return nil
	})
	f.FuncP("volume", "v", "", func(spec string) error {
		if strings.Contains(spec, ":") {
			h.Binds = append(h.Binds, spec)
		} else {
			put(&r.config.Volumes, spec, struct{}{})
		}
		return nil
	})
}

func (r *request) isolationFlags(f flagSet) {
	h := &r.host
	f.BoolVar(&h.Privileged, "privileged", false, "")
	f.StringVar(&h.CgroupParent, "cgroup-parent", "", "")
	f.StringArrayVar((*[]string)(&h.CapAdd), "cap-add", nil, "")
	f.StringArrayVar((*[]string)(&h.CapDrop), "cap-drop", nil, "")
	f.Func("security-opt", "", appended(&h.SecurityOpt, parseSecurityOption))
	f.StringArrayVar(&h.DeviceCgroupRules, "device-cgroup-rule", nil, "")
	f.pairs("sysctl", "", &h.Sysctls)
	f.Func("device", "", appended(&h.Devices, parseDevice))
	f.Func("gpus", "", appended(&h.DeviceRequests, parseGPUs))
	f.Func("ipc", "", text(&h.IpcMode))
	f.Func("pid", "", text(&h.PidMode))
	f.Func("uts", "", text(&h.UTSMode))
	f.Func("userns", "", text(&h.UsernsMode))
	f.Func("cgroupns", "", text(&h.CgroupnsMode))
}

func (r *request) limitFlags(f flagSet) {
	h := &r.host
	f.FuncP("memory", "m", "", value(&h.Memory, parseSize))
	f.Func("memory-reservation", "", value(&h.MemoryReservation, parseSize))
	f.Func("memory-swap", "", value(&h.MemorySwap, parseSize))
	f.Func("memory-swappiness", "", pointer(&h.MemorySwappiness, parseInt64))
	f.BoolFunc("oom-kill-disable", "", pointer(&h.OomKillDisable, strconv.ParseBool))
	f.IntVar(&h.OomScoreAdj, "oom-score-adj", 0, "")
	f.Func("cpus", "", value(&h.NanoCPUs, parseCPUs))
	f.Int64VarP(&h.CPUShares, "cpu-shares", "c", 0, "")
	f.Int64Var(&h.CPUPeriod, "cpu-period", 0, "")
	f.Int64Var(&h.CPUQuota, "cpu-quota", 0, "")
	f.Int64Var(&h.CPURealtimePeriod, "cpu-rt-period", 0, "")
	f.Int64Var(&h.CPURealtimeRuntime, "cpu-rt-runtime", 0, "")
	f.StringVar(&h.CpusetCpus, "cpuset-cpus", "", "")
	f.StringVar(&h.CpusetMems, "cpuset-mems", "", "")
	f.Uint16Var(&h.BlkioWeight, "blkio-weight", 0, "")
	f.Func("device-read-bps", "", appended(&h.BlkioDeviceReadBps, parseThrottle))
	f.Func("device-write-bps", "", appended(&h.BlkioDeviceWriteBps, parseThrottle))
	f.Func("device-read-iops", "", appended(&h.BlkioDeviceReadIOps, parseThrottle))
	f.Func("device-write-iops", "", appended(&h.BlkioDeviceWriteIOps, parseThrottle))
	f.Func("pids-limit", "", pointer(&h.PidsLimit, parseInt64))
	f.Func("ulimit", "", appended(&h.Ulimits, units.ParseUlimit))
}

func (r *request) healthFlags(f flagSet) {
	health := &container.HealthConfig{}
	given := func(set func(string) error) func(string) error {
		return func(text string) error { r.config.Healthcheck = health; return set(text) }
	}
	f.Func("health-cmd", "", given(func(command string) error { health.Test = []string{"CMD-SHELL", command}; return nil }))
	f.BoolFunc("no-healthcheck", "", given(func(text string) error {
		off, err := strconv.ParseBool(text)
		if off {
			health.Test = []string{"NONE"}
		}
		return err
	}))
	f.Func("health-interval", "", given(value(&health.Interval, time.ParseDuration)))
	f.Func("health-timeout", "", given(value(&health.Timeout, time.ParseDuration)))
	f.Func("health-start-period", "", given(value(&health.StartPeriod, time.ParseDuration)))
	f.Func("health-start-interval", "", given(value(&health.StartInterval, time.ParseDuration)))
	f.Func("health-retries", "", given(value(&health.Retries, strconv.Atoi)))
}

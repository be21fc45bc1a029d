package agents

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"systole/cib"
	"systole/internal/testenv"
)

func needDebiansAgents(t *testing.T) {
	testenv.NeedFile(t, "/usr/lib/ocf/resource.d/heartbeat/IPaddr2", "resource-agents")
	testenv.NeedFile(t, "/usr/sbin/fence_ipmilan", "fence-agents")
}

func TestResolve(t *testing.T) {
	needDebiansAgents(t)
	for name, want := range map[string]string{
		"IPaddr2": "ocf:heartbeat:IPaddr2", "ipaddr2": "ocf:heartbeat:IPaddr2", "heartbeat:IPaddr2": "ocf:heartbeat:IPaddr2",
		"ocf::heartbeat:IPaddr2": "ocf:heartbeat:IPaddr2", "Dummy": "ocf:heartbeat:Dummy", "fence_ipmilan": "stonith:fence_ipmilan",
		"remote":                "ocf:pacemaker:remote",
		"Filesytem":             "agent Filesytem is not installed; did you mean ocf:heartbeat:Filesystem?",
		"ocf:hartbeat:IPaddr2":  "agent ocf:hartbeat:IPaddr2 is not installed; did you mean ocf:heartbeat:IPaddr2?",
		"qqqqqqqq":              "agent qqqqqqqq is not installed",
		"lsb:../../bin/qqqqqqq": "agent lsb:../../bin/qqqqqqq is not installed",
	} {
		agent, err := Resolve(name)
		got := agent.String()
		if err != nil {
			got = err.Error()
		}
		if got != want || err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	needDebiansAgents(t)
	for spec, want := range map[string]string{
		"IPaddr2 ip=192.0.2.1 cidr_netmask=24 trace_ra=1 flush_routes=No": "",
		"IPaddr2 ip=192.0.2.1 cidr_netmsk=24": `ocf:heartbeat:IPaddr2 has no parameter "cidr_netmsk"; ` +
			`did you mean cidr_netmask?`,
		"IPaddr2": `parameter "ip" is required by ocf:heartbeat:IPaddr2; ` +
			`see systole agents describe ocf:heartbeat:IPaddr2`,
		"IPaddr2 ip=x flush_routes=maybe": `parameter "flush_routes" of ocf:heartbeat:IPaddr2 ` +
			`must be true or false`,
		"IPaddr2 ip=x arp_count=many": `parameter "arp_count" of ocf:heartbeat:IPaddr2 ` +
			`must be a number`,
		"fence_ipmilan ipaddr=x passwd=y pcmk_host_list=n1": "",
		"fence_ipmilan ip=x pcmk_hostlist=n1": `stonith:fence_ipmilan has no parameter "pcmk_hostlist"; ` +
			`did you mean pcmk_host_list?`,
		"fence_ipmilan pcmk_host_map=n1:1,2;n2=52:54:00:01 pcmk_delay_base=n1:5s;n2:0": "",
		"fence_ipmilan pcmk_host_map=n1": `pcmk_host_map has the entry "n1", ` +
			`but must be as in NODE:VALUE;NODE:VALUE`,
		"fence_ipmilan pcmk_delay_base=n1:soon": `pcmk_delay_base is "soon", ` +
			`but must be a duration such as 30s or 5min`,
		"fence_ipmilan pcmk_delay_max=long": `pcmk_delay_max is "long", ` +
			`but must be a duration such as 30s or 5min`,
		"fence_ipmilan pcmk_host_check=static": `pcmk_host_check is "static", ` +
			`but must be one of static-list, dynamic-list, status, none`,
		"fence_ipmilan ip=x method=quick": `parameter "method" of stonith:fence_ipmilan ` +
			`must be one of onoff, cycle`,
	} {
		words := strings.Fields(spec)
		agent, _ := Resolve(words[0])
		metadata, err := Describe(t.Context(), agent)
		if err != nil {
			t.Fatal(err)
		}
		var params cib.Pairs
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, "=")
			params = append(params, cib.Pair{Name: name, Value: value})
		}
		if err := metadata.Check(params); err == nil && want != "" || err != nil && err.Error() != want {
			t.Errorf("%s:\n got %v\nwant %s", spec, err, want)
		}
	}
}

func TestBuiltInAgentsNeedNoFile(t *testing.T) {
	t.Setenv("OCF_ROOT", t.TempDir())
	if got := List(ClassOCF); !slices.Equal(got, builtInAgents()) {
		t.Errorf("listed %v", got)
	}
	for _, agent := range builtInAgents() {
		if m, err := Describe(t.Context(), agent); err != nil || !m.Supports("monitor") || len(m.Parameters) == 0 {
			t.Errorf("%s: %+v, %v", agent, m, err)
		}
	}
}

func TestTheCacheFollowsTheFile(t *testing.T) {
	root := t.TempDir()
	t.Setenv("OCF_ROOT", root)
	agent := cib.Agent{Class: ClassOCF, Provider: "p", Type: "A"}
	var cache Cache
	for _, summary := range []string{"old", "newer"} {
		testenv.WriteProgram(t, filepath.Join(root, "resource.d/p/A"),
			"#!/bin/sh\necho >>$OCF_ROOT/calls\necho '<resource-agent><shortdesc>"+summary+"</shortdesc></resource-agent>'")
		for range 3 {
			if m, err := cache.Start(agent).Wait(t.Context()); err != nil || m.Summary != summary {
				t.Fatalf("got %+v, %v", m, err)
			}
		}
	}
	if calls, _ := os.ReadFile(root + "/calls"); len(calls) != 2 {
		t.Errorf("two versions were asked %d times", len(calls))
	}
}

func TestUnitNames(t *testing.T) {
	for given, want := range map[string][]string{
		"web": {"web.service"}, "php8.2-fpm": {"php8.2-fpm.service"}, "srv.mount": {"srv.mount"},
		"vpn@a.b": {"vpn@a.b.service", "vpn@.service"},
	} {
		if got := unitFiles(UnitName(given)); !slices.Equal(got, want) {
			t.Errorf("%s gives %v", given, got)
		}
	}
}

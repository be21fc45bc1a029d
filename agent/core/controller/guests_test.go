package controller

import (
	"slices"
	"testing"

	"systole/internal/api"
)

func bundle(id string) string {
	return `<bundle id="` + id + `"><docker image="i" replicas="2"/><network control-port="3124"/>` +
		primitive("inner") + `</bundle>`
}

func TestAGuestIsConnectedWhileAnotherIsBeingProbed(t *testing.T) {
	r := newRig(t, bundle("box"), "")
	r.stalls["start box-docker-1 n3"], r.stalls["monitor inner box-0"] = true, true
	r.run()
	r.configure() // The next plan finds box-0 online, and its probe under way.
	r.run()
	delete(r.stalls, "start box-docker-1 n3")
	if r.run(); !slices.Contains(r.did, "start box-1 n3") || slices.Contains(r.did, "start inner box-0") {
		t.Errorf("it did: %q", r.did)
	}
}

func TestARemoteIsConnectedOnRequestOnlyInMaintenanceAndOnlyOnce(t *testing.T) {
	r := newRig(t, "", "")
	r.run()
	connect := func(remote, controller string) error {
		return r.Connect(api.ConnectRequest{Remote: remote, Controller: controller})
	}
	if connect("r1", "n2") == nil {
		t.Error("it was not refused outside maintenance mode")
	}
	r.resources = remote("r1") + primitive("web")
	r.maintenance(true)
	r.run()
	if connect("web", "n2") == nil || connect("r1", "n9") == nil {
		t.Error("a resource that is no connection, or an unknown controller, was not refused")
	}
	r.did = nil
	for _, controller := range []string{"n2", "n3"} {
		if err := connect("r1", controller); err != nil {
			t.Fatal(err)
		}
		r.run()
	}
	if !slices.Contains(r.did, "monitor web r1") {
		t.Errorf("the remote was not probed: %q", r.did)
	}
	r.expect("start", "start r1 n2")
}

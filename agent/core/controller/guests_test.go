package controller

import (
	"slices"
	"testing"
)

func bundle(id string) string {
	return `<bundle id="` + id + `"><docker image="i" replicas="2"/><network control-port="3124"/>` + primitive("inner") + `</bundle>`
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

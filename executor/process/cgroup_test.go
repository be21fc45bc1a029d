package process

import "testing"

func TestAProgramRunsThoughItsCgroupCannotBeEntered(t *testing.T) {
	for _, folder := range []string{t.TempDir(), "/no/such/cgroup"} {
		exit, err := Run(InCgroup(t.Context(), folder), Command{Path: "/bin/echo", Args: []string{"ran"}})
		if err != nil || exit.Stdout != "ran\n" {
			t.Errorf("with %s: %+v, %v", folder, exit, err)
		}
	}
}

package ocf

import "testing"

func TestTheComplaintIsTheAgentsOwnError(t *testing.T) {
	for _, c := range []struct{ stderr, want string }{
		{"", ""},
		{"one\ntwo\n\n", "two"},
		{"Jan 31 03:00:00 nginx(web)[7]:    ERROR: bind() failed (98: Address already in use)\nls: cannot access 'x'\n",
			"bind() failed (98: Address already in use)"},
		{"disk full\nJan 31 03:00:00 db(db)[7]:    INFO: cleaning up\n", "disk full"},
		{"Jan 31 03:00:00 db(db)[7]:    INFO: starting\n", ""},
		{"+ echo 'ERROR: traced'\nno such file\n+ exit 1\n", "no such file"},
	} {
		if got := Complaint(c.stderr); got != c.want {
			t.Errorf("%q: got %q, want %q", c.stderr, got, c.want)
		}
	}
}

func TestATraceIsNoExitReason(t *testing.T) {
	if got := exitReason("+ echo ocf-exit-reason:no data\nocf-exit-reason:no data\n+ cookie=ocf-exit-reason:\n"); got != "no data" {
		t.Errorf("got %q", got)
	}
}

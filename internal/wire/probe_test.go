package wire

import "testing"

func FuzzParseProbe(f *testing.F) {
	f.Add(Probe{Nonce: "abc", ReplyTo: "[2001:db8::1]:5410", Size: SmallProbe}.Marshal())
	f.Fuzz(func(t *testing.T, packet []byte) {
		probe, ok := ParseProbe(packet)
		if !ok {
			return
		}
		if again, _ := ParseProbe(probe.Marshal()); again.Nonce != probe.Nonce || again.ReplyTo != probe.ReplyTo {
			t.Errorf("%q is read as %+v, and then as %+v", packet, probe, again)
		}
	})
}

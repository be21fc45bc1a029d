package keys

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestWebCertificatesAreTheSameOnEachStartAndNoNodesCredential(t *testing.T) {
	secret, now := NewSecret(), time.Now()
	issue := func(at time.Time) *x509.Certificate {
		certificate, err := FromSecrets(secret).IssueWeb([]string{"n1", "192.0.2.1"}, at)
		if err != nil {
			t.Fatal(err)
		}
		return certificate.Leaf
	}
	if !issue(now).Equal(issue(now)) || !FromSecrets(secret).WebAuthority().Equal(FromSecrets(secret).WebAuthority()) {
		t.Error("a restart would void a browser's exception")
	}
	roots := x509.NewCertPool()
	roots.AddCert(FromSecrets(secret).WebAuthority())
	for days := 0; days < 800; days += 61 {
		at := now.AddDate(0, 0, days)
		if _, err := issue(at).Verify(x509.VerifyOptions{Roots: roots, DNSName: "192.0.2.1", CurrentTime: at}); err != nil {
			t.Errorf("after %d days: %v", days, err)
		}
	}
	controller := Identity{Name: "n1", Role: RoleController}
	if FromSecrets(secret).Issue(controller).Check(issue(now), controller) == nil {
		t.Error("a web certificate passes for a controller's")
	}
}

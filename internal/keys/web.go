package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"net"
	"time"
)

const (
	// A web certificate stays the same for webPeriod, so that a browser's exception for it lasts.
	webPeriod = 180 * 24 * time.Hour
	// webLifetime is within what all browsers accept.
	webLifetime = 365 * 24 * time.Hour
)

// WebAuthority returns the certificate that signs the controllers' web certificates. It is the same
// on each controller. It is apart from the nodes' authority, whose Ed25519 key browsers do not accept.
func (k *Keys) WebAuthority() *x509.Certificate {
	authority, _ := k.Secrets()[0].webAuthority()
	return authority
}

func (s Secret) webKey(purpose string) (key *ecdsa.PrivateKey) {
	// About one number in four billion is too large to be a key.
	for attempt := 0; key == nil; attempt++ {
		key, _ = ecdsa.ParseRawPrivateKey(elliptic.P256(), s.derive(fmt.Sprint("web ", purpose, " ", attempt)))
	}
	return key
}

// webAuthority signs without a source of randomness, which makes the signature deterministic (RFC 6979).
func (s Secret) webAuthority() (*x509.Certificate, *ecdsa.PrivateKey) {
	key, root := s.webKey("authority"), template(pkix.Name{CommonName: "Systole web " + s.String()})
	root.IsCA, root.MaxPathLenZero, root.KeyUsage = true, true, x509.KeyUsageCertSign
	return must(x509.ParseCertificate(must(x509.CreateCertificate(nil, root, root, key.Public(), key)))), key
}

// IssueWeb returns the certificate for a web server with these names and addresses, followed by its authority's.
func (k *Keys) IssueWeb(hosts []string, now time.Time) (*tls.Certificate, error) {
	secret, begins := k.Secrets()[0], now.Truncate(webPeriod).Add(-24*time.Hour)
	authority, signer := secret.webAuthority()
	purpose := fmt.Sprint("server ", begins.Unix(), " ", hosts)
	key := secret.webKey(purpose)
	leaf := &x509.Certificate{
		SerialNumber: new(big.Int).SetBytes(secret.derive("serial of " + purpose)[:16]),
		Subject:      pkix.Name{CommonName: hosts[0]}, NotBefore: begins, NotAfter: begins.Add(webLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	signed, err := x509.CreateCertificate(nil, leaf, authority, key.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("a web certificate for %v: %w", hosts, err)
	}
	leaf, err = x509.ParseCertificate(signed)
	return &tls.Certificate{Certificate: [][]byte{signed, authority.Raw}, PrivateKey: key, Leaf: leaf}, err
}

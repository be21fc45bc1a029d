package keys

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"time"
)

// Role is what a certificate lets its holder be.
type Role string

// The roles.
const (
	RoleController Role = "controller"
	RoleRemote     Role = "remote"
)

// Identity is what a certificate says of its holder.
type Identity struct {
	Name string
	Role Role
	// Generation counts how often a remote's credential has been revoked. Each
	// has its own private key. Check ignores it.
	Generation uint64
}

// ErrForeign means that a peer's certificate comes from none of this node's keys.
var ErrForeign = errors.New("its certificate is not from this cluster's key")

// Credential lets a node prove its identity and check its peers'. It holds no
// secret from which another could be made.
type Credential struct {
	Identity
	// certificates and authorities have one entry for each secret, the one in use first.
	certificates []tls.Certificate
	authorities  []*x509.Certificate
}

// epoch is the fixed time at which every certificate is verified, so that a wrong clock cannot
// split a cluster. A certificate becomes invalid only when its key is rotated.
func epoch() time.Time { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) }

func issue(id Identity, secrets []Secret) *Credential {
	c := &Credential{Identity: id}
	for _, secret := range secrets {
		signer := ed25519.NewKeyFromSeed(secret.derive("authority"))
		root := template(pkix.Name{CommonName: "Systole " + secret.String()})
		root.IsCA, root.MaxPathLenZero, root.KeyUsage = true, true, x509.KeyUsageCertSign
		root = sign(root, root, signer, signer)

		key := ed25519.NewKeyFromSeed(secret.derive(fmt.Sprint(id.Role, " ", id.Generation, " ", id.Name)))
		leaf := template(pkix.Name{CommonName: id.Name, OrganizationalUnit: []string{string(id.Role)}})
		leaf.SerialNumber.SetUint64(id.Generation + 1)
		leaf.KeyUsage = x509.KeyUsageDigitalSignature
		leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
		c.add(key, sign(leaf, root, key, signer), root)
	}
	return c
}

func (c *Credential) add(key ed25519.PrivateKey, leaf, root *x509.Certificate) {
	c.certificates = append(c.certificates, tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf})
	c.authorities = append(c.authorities, root)
}

func template(subject pkix.Name) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: subject, BasicConstraintsValid: true,
		NotBefore: epoch(), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
}

func sign(subject, issuer *x509.Certificate, key, signer ed25519.PrivateKey) *x509.Certificate {
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, subject, issuer, key.Public(), signer))))
}

// Marshal returns the credential under the key in use, as PEM: the node's
// private key, its certificate and the authority's.
func (c *Credential) Marshal() (content []byte) {
	for _, block := range []*pem.Block{
		{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.certificates[0].PrivateKey))},
		{Type: "CERTIFICATE", Bytes: c.certificates[0].Leaf.Raw},
		{Type: "CERTIFICATE", Bytes: c.authorities[0].Raw},
	} {
		content = append(content, pem.EncodeToMemory(block)...)
	}
	return content
}

// ParseCredential reads what [Credential.Marshal] wrote.
func ParseCredential(content []byte) (*Credential, error) {
	parts := blocks(content)
	if len(parts) != 3 {
		return nil, fmt.Errorf("not a Systole credential: it has %d PEM blocks, not a key and two certificates", len(parts))
	}
	parsed, keyErr := x509.ParsePKCS8PrivateKey(parts[0].Bytes)
	leaf, leafErr := x509.ParseCertificate(parts[1].Bytes)
	root, rootErr := x509.ParseCertificate(parts[2].Bytes)
	if err := errors.Join(keyErr, leafErr, rootErr); err != nil {
		return nil, fmt.Errorf("not a Systole credential: %w", err)
	}
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok || !key.Public().(ed25519.PublicKey).Equal(leaf.PublicKey) {
		return nil, errors.New("not a Systole credential: the key does not belong to the certificate")
	}
	c := &Credential{Identity: identityOf(leaf)}
	c.add(key, leaf, root)
	return c, c.Check(leaf, c.Identity)
}

// Config returns mutual TLS 1.3 settings, for a client or a server, that accept
// only the given peer. If its Name is empty they accept any of its Role.
func (c *Credential) Config(peer Identity) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           c.certificates,
		ClientAuth:             tls.RequireAnyClientCert,
		ClientCAs:              c.pool(), // tells a client with several certificates which to show
		SessionTicketsDisabled: true,
		// Node names are not host names, so VerifyConnection checks the chain and the name.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return ErrForeign
			}
			return c.Check(state.PeerCertificates[0], peer)
		},
	}
}

func (c *Credential) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, root := range c.authorities {
		pool.AddCert(root)
	}
	return pool
}

// Check reports whether a certificate is from an accepted key, and of the wanted peer.
func (c *Credential) Check(leaf *x509.Certificate, want Identity) error {
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: c.pool(), CurrentTime: epoch()}); err != nil {
		return ErrForeign
	}
	switch got := identityOf(leaf); {
	case got.Role == "" || got.Role != want.Role:
		return fmt.Errorf("%s has the certificate of a %s, not of a %s", got.Name, got.Role, want.Role)
	case want.Name != "" && got.Name != want.Name:
		return fmt.Errorf("it is %s, not %s", got.Name, want.Name)
	}
	return nil
}

// Peer returns who is at the other end of a connection that [Credential.Config] accepted.
func Peer(state tls.ConnectionState) Identity {
	if len(state.PeerCertificates) == 0 {
		return Identity{}
	}
	return identityOf(state.PeerCertificates[0])
}

func identityOf(leaf *x509.Certificate) Identity {
	id := Identity{Name: leaf.Subject.CommonName, Generation: leaf.SerialNumber.Uint64() - 1}
	if units := leaf.Subject.OrganizationalUnit; len(units) == 1 {
		id.Role = Role(units[0])
	}
	return id
}

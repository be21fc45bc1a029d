package keys

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
)

// Token lets one machine into a cluster. It names the public key of the controller that made it,
// so the machine sends its secret to that controller and to nobody else.
type Token struct {
	// Purpose is a letter that says what the token is for. The controller checks it against its own record of the token.
	Purpose byte
	Pin     Pin
	Secret  [16]byte
}

// Pin is the first half of the SHA-256 of a public key.
type Pin [16]byte

func pinOf(certificate *x509.Certificate) Pin {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return Pin(sum[:len(Pin{})])
}

// NewToken draws a token for the controller that holds the credential.
func (c *Credential) NewToken(purpose byte) Token {
	token := Token{Purpose: purpose, Pin: pinOf(c.certificates[0].Leaf)}
	rand.Read(token.Secret[:])
	return token
}

const tokenPrefix = "st1-"

func tokenEncoding() *base32.Encoding { return base32.StdEncoding.WithPadding(base32.NoPadding) }

// Text spells the token as one word. A checksum at its end tells a typing mistake from a wrong token.
func (t Token) Text() string {
	raw := slices.Concat([]byte{t.Purpose}, t.Pin[:], t.Secret[:])
	raw = binary.BigEndian.AppendUint16(raw, uint16(crc32.ChecksumIEEE(raw)))
	return tokenPrefix + strings.ToLower(tokenEncoding().EncodeToString(raw))
}

// ParseToken reads what [Token.Text] wrote, in any letter case. Its error does not repeat the text.
func ParseToken(text string) (Token, error) {
	text = strings.ToLower(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	body, prefixed := strings.CutPrefix(text, tokenPrefix)
	if !prefixed {
		return Token{}, errors.New("this is not a token: one begins with " + tokenPrefix + ", and \"systole cluster token\" prints it")
	}
	var token Token
	raw, err := tokenEncoding().DecodeString(strings.ToUpper(body))
	if err == nil && len(raw) > len(token.Pin)+len(token.Secret) {
		token.Purpose = raw[0]
		copy(token.Pin[:], raw[1:])
		copy(token.Secret[:], raw[1+len(token.Pin):])
	}
	if token.Text() != text {
		return Token{}, errors.New("the token is mistyped or cut short; copy it again")
	}
	return token, nil
}

// ErrWrongPin means that a peer is not the controller that made a token.
var ErrWrongPin = errors.New("it is not the controller that made this token, or the cluster's key has been changed since")

// Config returns TLS settings for a client that talks only to the token's controller.
func (t Token) Config(serverName string) *tls.Config {
	// The controller's port asks every client for a certificate, and a newcomer may show any.
	config := New().Issue(Identity{Name: "newcomer"}).Config(Identity{})
	config.ServerName = serverName
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 || pinOf(state.PeerCertificates[0]) != t.Pin {
			return ErrWrongPin
		}
		return nil
	}
	return config
}

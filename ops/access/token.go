package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base32"
	"encoding/hex"
	"strings"
	"time"

	"systole/internal/api"
	"systole/ops"
	"systole/ops/define"
)

// The lifetimes of a token.
const (
	DefaultLifetime = 30 * 24 * time.Hour
	MaxLifetime     = 10 * 365 * 24 * time.Hour
)

const (
	// tokenPrefix has the version of a token's form: PREFIX_SECRET_PIN.
	tokenPrefix = "systole1"
	maxName     = 64
)

// Token is a token as it is listed.
type Token struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// State is valid, expired or revoked.
	State   string    `json:"state" enum:"valid,expired,revoked"`
	Creator string    `json:"creator,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Personal is true for the token that "systole dashboard" makes. Its holder acts as the user who ran that command.
	Personal bool `json:"-"`
}

func tokenOf(stored api.Token, now time.Time) Token {
	token := Token{
		Name:    stored.Name,
		Role:    Role(stored.Role),
		State:   "valid",
		Creator: stored.Creator,
		Created: stored.Created,
		Expires: stored.Expires,
	}
	if stored.Revoked {
		token.State = "revoked"
	} else if !stored.ValidAt(now) {
		token.State = "expired"
	}
	return token
}

// List returns the cluster's tokens, oldest first.
func List(ctx context.Context, c api.Transport) ([]Token, error) {
	stored, err := api.ListTokens.Call(ctx, c, api.None{})
	tokens := make([]Token, len(stored))
	for i := range stored {
		tokens[i] = tokenOf(stored[i], time.Now())
	}
	return tokens, err
}

// Create makes a token and returns its text, which nobody can see again. A dry run only makes the checks.
func Create(ctx context.Context, c *ops.Cluster, name string, role Role, lifetime time.Duration) (string, error) {
	if err := checkNew(ctx, c, name, role, lifetime); err != nil || c.DryRun != nil {
		return "", err
	}
	authority, err := Authority(ctx, c)
	if err != nil {
		return "", err
	}
	secret := rand.Text()
	stored := api.Token{Name: name, Role: string(role), Hash: hash(secret), Expires: time.Now().Add(lifetime)}
	if _, err := api.AddToken.Call(ctx, c, stored); err != nil {
		return "", err
	}
	return tokenPrefix + "_" + secret + "_" + Pin(authority), nil
}

func checkNew(ctx context.Context, c *ops.Cluster, name string, role Role, lifetime time.Duration) error {
	const nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-"
	if name == "" || len(name) > maxName || strings.Trim(name, nameLetters) != "" {
		return api.Errorf(api.CodeInvalid, "a token's name has 1 to %d letters, digits and . _ @ -, unlike %.80q", maxName, name)
	}
	if lifetime <= 0 || lifetime > MaxLifetime {
		return api.Errorf(api.CodeInvalid, "a token lasts for at most ten years")
	}
	if _, err := findValid(ctx, c, name); err == nil {
		return api.Errorf(api.CodeInvalid, "there is a token %s already; revoke it, or choose another name", name)
	} else if api.CodeOf(err) != api.CodeNotFound {
		return err
	}
	if role.ACL() == "" {
		return nil
	}
	root, err := c.Document(ctx)
	if err == nil {
		_, _, err = define.Open(root).Find("ACL role", role.ACL(), "acl_role")
	}
	return err
}

func findValid(ctx context.Context, c api.Transport, name string) (Token, error) {
	tokens, err := List(ctx, c)
	if err != nil {
		return Token{}, err
	}
	var valid []string
	for _, token := range tokens {
		if token.State != "valid" {
			continue
		}
		if token.Name == name {
			return token, nil
		}
		valid = append(valid, token.Name)
	}
	return Token{}, ops.NotFound("valid token", name, valid)
}

// Revoke revokes the token with a name. A dry run only checks that there is one.
func Revoke(ctx context.Context, c *ops.Cluster, name string) error {
	if _, err := findValid(ctx, c, name); err != nil || c.DryRun != nil {
		return err
	}
	_, err := api.RevokeToken.Call(ctx, c, name)
	return err
}

// Check looks up a token by its text. An unknown or expired token gives an error of the kind CodeDenied.
func Check(ctx context.Context, controller api.Transport, text string) (Token, error) {
	secret, _, err := Split(text)
	if err != nil {
		return Token{}, err
	}
	stored, err := api.FindToken.Call(ctx, controller, hash(secret))
	if api.CodeOf(err) == api.CodeNotFound {
		return Token{}, api.Errorf(api.CodeDenied, "%v", err)
	}
	token := tokenOf(stored, time.Now())
	if err == nil && token.State != "valid" {
		err = api.Errorf(
			api.CodeDenied,
			"the token %s is %s; an admin makes a new one with: systole token create",
			token.Name,
			token.State,
		)
	}
	return token, err
}

// Split takes a token apart, into its secret and the [Pin] of its cluster's web authority.
func Split(text string) (secret, pin string, err error) {
	parts := strings.Split(text, "_")
	if len(parts) != 3 || parts[0] != tokenPrefix {
		return "", "", api.Errorf(
			api.CodeDenied,
			"that is no token: one begins with %s_, and comes from systole token create",
			tokenPrefix,
		)
	}
	return parts[1], parts[2], nil
}

// hash needs no salt and no slowness, since a secret is 128 random bits.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Authority returns the certificate that signs the cluster's own web certificates.
func Authority(ctx context.Context, c api.Transport) (*x509.Certificate, error) {
	der, err := api.WebAuthority.Call(ctx, c, api.None{})
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// Pin returns the fingerprint of a certificate authority's key. A token includes it, so
// that a client can verify the cluster without being given a certificate file.
func Pin(authority *x509.Certificate) string {
	sum := sha256.Sum256(authority.RawSubjectPublicKeyInfo)
	return base32.StdEncoding.EncodeToString(sum[:20])
}

// Package keys owns the cluster's one secret, and all that derives from it: the
// certificate authority, each node's certificate and the gossip key.
//
// The key file holds several secrets while the key is being rotated. The first
// is used, and all are accepted.
package keys

import (
	"bytes"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"systole/internal/durable"
	"systole/internal/paths"
)

// FileName is the key file's name in [paths.Root.Settings].
const FileName = "cluster.key"

const secretBlock = "SYSTOLE CLUSTER KEY V1"

// MaxSecrets bounds the keys that are accepted at one time.
const MaxSecrets = 4

// Secret is one cluster key.
type Secret [32]byte

// NewSecret draws a random key.
func NewSecret() (s Secret) {
	rand.Read(s[:])
	return s
}

// String is the key's fingerprint, which is safe to show.
func (s Secret) String() string { return hex.EncodeToString(s.derive("fingerprint")[:6]) }

func (s Secret) derive(purpose string) []byte {
	return must(hkdf.Key(sha256.New, s[:], nil, "systole v1 "+purpose, 32))
}

// must panics on an error. It is for calls that fail only with arguments that this package never passes.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Keys is a controller's current secrets. It is safe for concurrent use.
type Keys struct {
	mutex       sync.Mutex
	secrets     []Secret
	credentials map[Identity]*Credential
	changed     chan struct{}
}

// New returns keys that live only in memory, with one random secret.
func New() *Keys { return FromSecrets(NewSecret()) }

// FromSecrets returns keys that use the first secret, and accept all.
func FromSecrets(first Secret, others ...Secret) *Keys {
	return &Keys{secrets: append([]Secret{first}, others...), changed: make(chan struct{})}
}

// Load reads the key file.
func Load(root paths.Root) (*Keys, error) {
	path := root.Settings(FileName)
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%w; copy %s from a controller", err, root.Settings())
	}
	if err != nil {
		return nil, err
	}
	k, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; copy it again from a controller", path, err)
	}
	return k, nil
}

// Parse reads the text of a key file.
func Parse(content []byte) (*Keys, error) {
	var secrets []Secret
	for _, block := range blocks(content) {
		if block.Type != secretBlock || len(block.Bytes) != len(Secret{}) {
			return nil, fmt.Errorf("it holds a %q of %d bytes, not a %q", block.Type, len(block.Bytes), secretBlock)
		}
		secrets = append(secrets, Secret(block.Bytes))
	}
	if len(secrets) == 0 || len(secrets) > MaxSecrets {
		return nil, fmt.Errorf("it holds %d cluster keys, not 1 to %d", len(secrets), MaxSecrets)
	}
	return FromSecrets(secrets[0], secrets[1:]...), nil
}

func blocks(content []byte) (all []*pem.Block) {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block)
	}
	return all
}

// Marshal returns the text of the key file.
func (k *Keys) Marshal() (content []byte) {
	for _, secret := range k.Secrets() {
		content = append(content, pem.EncodeToMemory(&pem.Block{Type: secretBlock, Bytes: secret[:]})...)
	}
	return content
}

// Secrets returns the secrets, the one in use first.
func (k *Keys) Secrets() []Secret {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return slices.Clone(k.secrets)
}

// Replace writes other secrets to the key file, and then puts them to use.
func (k *Keys) Replace(root paths.Root, secrets []Secret) error {
	if len(secrets) == 0 || len(secrets) > MaxSecrets {
		return fmt.Errorf("a controller holds 1 to %d keys, not %d", MaxSecrets, len(secrets))
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if err := durable.WriteFile(root.Settings(FileName), FromSecrets(secrets[0], secrets[1:]...).Marshal(), 0o600); err != nil {
		return err
	}
	k.secrets, k.credentials = slices.Clone(secrets), nil
	close(k.changed)
	k.changed = make(chan struct{})
	return nil
}

// Changed is closed when the secrets next change.
func (k *Keys) Changed() <-chan struct{} {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.changed
}

// Gossip returns the AES-256 keys for gossip: encrypt with the first, and accept all.
func (k *Keys) Gossip() (ring [][]byte) {
	for _, secret := range k.Secrets() {
		ring = append(ring, secret.derive("gossip"))
	}
	return ring
}

// Issue returns a node's credential under the current secrets. The result is cached,
// so call it for each connection in order to follow a key rotation.
func (k *Keys) Issue(id Identity) *Credential {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.credentials[id] == nil {
		if k.credentials == nil {
			k.credentials = map[Identity]*Credential{}
		}
		k.credentials[id] = issue(id, k.secrets)
	}
	return k.credentials[id]
}

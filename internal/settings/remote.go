package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"systole/internal/durable"
	"systole/internal/keys"
	"systole/internal/paths"
)

// The files of a remote node, in [paths.Root.Settings]. Only the credential must be there.
const (
	CredentialFileName = "remote.credential"
	RemoteFileName     = "remote.toml"
)

// DefaultRemotePort is where a remote node listens, as in Pacemaker.
const DefaultRemotePort = "3121"

// Remote is the settings and the credential of a remote or guest node.
type Remote struct {
	Credential *keys.Credential
	// Listen is [ADDRESS]:PORT.
	Listen string
}

type remoteFile struct {
	Version int    `toml:"version"`
	Listen  string `toml:"listen"`
}

// IsRemote reports whether a node has a remote's credential, and is no controller.
func IsRemote(root paths.Root) bool {
	_, credentialErr := os.Stat(root.Settings(CredentialFileName))
	_, clusterErr := os.Stat(root.Settings(FileName))
	return credentialErr == nil && errors.Is(clusterErr, os.ErrNotExist)
}

// JoinAsRemote makes a node a remote, and returns its name. An empty listen keeps the present setting.
func JoinAsRemote(root paths.Root, credential []byte, listen string) (string, error) {
	if _, err := os.Stat(root.Settings(FileName)); err == nil {
		return "", fmt.Errorf("this node is a controller: it has %s", root.Settings(FileName))
	}
	parsed, err := parseRemoteCredential(credential)
	if err == nil && listen != "" {
		listen, err = parseListen(listen)
	}
	if err == nil {
		err = os.MkdirAll(root.Settings(), 0o755)
	}
	if err == nil && listen != "" {
		var out bytes.Buffer
		if err = toml.NewEncoder(&out).Encode(remoteFile{fileVersion, listen}); err == nil {
			err = durable.WriteFile(root.Settings(RemoteFileName), out.Bytes(), 0o644)
		}
	}
	if err != nil {
		return "", err
	}
	return parsed.Name, SaveCredential(root, parsed.Marshal())
}

// SaveCredential replaces a remote's credential.
func SaveCredential(root paths.Root, content []byte) error {
	return durable.WriteFile(root.Settings(CredentialFileName), content, 0o600)
}

func parseRemoteCredential(content []byte) (*keys.Credential, error) {
	credential, err := keys.ParseCredential(content)
	if err == nil && credential.Role != keys.RoleRemote {
		return nil, fmt.Errorf("it is the credential of a %s, not of a remote node", credential.Role)
	}
	return credential, err
}

// LoadRemote reads a remote's files. Without a setting of its own it listens on
// every address, at the port in PCMK_remote_port, which a bundle's guest is given.
func LoadRemote(root paths.Root) (*Remote, error) {
	path := root.Settings(CredentialFileName)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Remote
	if r.Credential, err = parseRemoteCredential(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var f remoteFile
	path = root.Settings(RemoteFileName)
	read, err := toml.DecodeFile(path, &f)
	switch {
	case errors.Is(err, os.ErrNotExist):
		path = "PCMK_remote_port"
		f.Listen, err = os.Getenv(path), nil
	case err != nil:
	case f.Version != fileVersion:
		err = fmt.Errorf("it needs the line \"version = %d\"", fileVersion)
	case len(read.Undecoded()) > 0:
		err = fmt.Errorf("unknown setting %q", read.Undecoded()[0].String())
	}
	if err == nil {
		r.Listen, err = parseListen(cmp.Or(f.Listen, DefaultRemotePort))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &r, nil
}

// parseListen reads PORT, or what [RemoteAddress] does.
func parseListen(text string) (string, error) {
	port := strings.TrimPrefix(strings.TrimSpace(text), ":")
	if strings.Trim(port, "0123456789") != "" {
		return RemoteAddress(text, "")
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", fmt.Errorf("the port %q must be a number from 1 to 65535", port)
	}
	return ":" + port, nil
}

// RemoteAddress reads ADDRESS[:PORT] and returns HOST:PORT. The port is the
// address's own, or else the given one, or else the default.
func RemoteAddress(address, port string) (string, error) {
	address = strings.TrimSpace(address)
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), cmp.Or(strings.TrimSpace(port), DefaultRemotePort))
	}
	l, err := parseLink(address)
	return net.JoinHostPort(l.host, strconv.Itoa(l.port)), err
}

// CheckNodeName says why a text cannot name a node, if it cannot.
func CheckNodeName(name string) error { return checkName("node name", name) }

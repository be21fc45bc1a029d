package compat

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"systole/cib"
	"systole/executor/secrets"
	"systole/internal/durable"
	"systole/internal/paths"
	"systole/ops"
)

// nodeSecret is a parameter that each node keeps in a file. One without a value is to be removed.
type nodeSecret struct {
	Resource string `json:"resource"`
	Name     string `json:"name"`
	Value    string `json:"value"`
}

const (
	// checksumSuffix names the file beside a secret that holds its MD5 sum.
	checksumSuffix = ".sign"
	// receiveVerb is the command by which one node hands secrets to another, as JSON on standard input.
	receiveVerb = "receive"
)

func secretsFolder() string {
	return filepath.Join(string(paths.FromEnvironment()), "var/lib/pacemaker/lrm/secrets")
}

// read returns the value that the node's agents would get.
func (s nodeSecret) read() (string, error) {
	params, _, err := secrets.Expand(s.Resource, cib.Pairs{{Name: s.Name, Value: secrets.Placeholder}})
	return params.Get(s.Name), err
}

func (s nodeSecret) write() error {
	for _, name := range []string{s.Resource, s.Name} {
		if name != filepath.Base(name) || strings.IndexAny(name, "./") == 0 || strings.HasSuffix(name, checksumSuffix) {
			return usagef("%q cannot name a secret's file", name)
		}
	}
	path := filepath.Join(secretsFolder(), s.Resource, s.Name)
	// A value without a checksum is used as it is, so an agent that runs meanwhile gets the old or the new.
	if err := removeIfThere(path + checksumSuffix); err != nil || s.Value == "" {
		return cmp.Or(err, removeIfThere(path))
	}
	// Only the secrets' own folders are private: Pacemaker's user must be able to enter those above.
	if err := errors.Join(os.MkdirAll(filepath.Dir(secretsFolder()), 0o755), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if err := durable.WriteFile(path, []byte(s.Value+"\n"), 0o600); err != nil {
		return err
	}
	return durable.WriteFile(path+checksumSuffix, fmt.Appendf(nil, "%x\n", md5.Sum([]byte(s.Value))), 0o600)
}

func storedSecrets() (all []nodeSecret, err error) {
	if _, err := os.ReadDir(secretsFolder()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err // Glob would say nothing of it.
	}
	names, _ := fs.Glob(os.DirFS(secretsFolder()), "*/[^.]*")
	for _, name := range names {
		if strings.HasSuffix(name, checksumSuffix) {
			continue
		}
		secret := nodeSecret{Resource: filepath.Dir(name), Name: filepath.Base(name)}
		if secret.Value, err = secret.read(); err != nil {
			return nil, err
		}
		all = append(all, secret)
	}
	return all, nil
}

func receiveSecrets(from io.Reader) error {
	var all []nodeSecret
	err := json.NewDecoder(from).Decode(&all)
	for i := 0; i < len(all) && err == nil; i++ {
		err = all[i].write()
	}
	return err
}

func (c *call) spreadSecret(secret nodeSecret) error {
	if err := secret.write(); err != nil {
		return err
	}
	return c.sendSecrets(secret)
}

// sendSecrets hands secrets to each other machine that is online. They are on no command line.
func (c *call) sendSecrets(all ...nodeSecret) error {
	if !c.cluster().IsLive() {
		return nil
	}
	state, err := c.cluster().Read(c.ctx)
	if err != nil {
		return err
	}
	message, err := json.Marshal(all)
	if err != nil {
		return err
	}
	seen := state.Inspect()
	var failures []error
	for _, node := range seen.Nodes {
		switch holder := seen.Resource(node.Container); {
		case node.Name == state.Cluster.Node || holder != nil && ops.Top(holder).Kind == cib.KindBundle:
		case !node.Online:
			c.warnf("%s: %s is not online; run cibsecret sync here before it runs resources", c.name, node.Name)
		default:
			ssh := exec.CommandContext(c.ctx, "ssh", "-o", "ConnectTimeout=10", "--", node.Name, "systole", "cibsecret", receiveVerb)
			ssh.Stdin = bytes.NewReader(message)
			if output, err := ssh.CombinedOutput(); err != nil {
				failures = append(failures, fmt.Errorf("ssh to %s failed (%s)", node.Name, cmp.Or(strings.TrimSpace(string(output)), err.Error())))
			}
		}
	}
	return errors.Join(failures...)
}

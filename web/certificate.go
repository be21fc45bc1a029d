package web

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"systole/internal/api"
	"systole/internal/settings"
)

// The admin's own certificate, with its chain, and its key. They lie beside the node's settings.
const (
	certificateFile = "web.crt"
	keyFile         = "web.key"
)

// certificateRefresh is how soon a renewed certificate, or a rotated key, is put to use.
const certificateRefresh = 5 * time.Second

// certificates chooses what a controller shows: the admin's certificate if there is one, and else the cluster's.
type certificates struct {
	host  Host
	agent api.Transport

	mutex  sync.Mutex
	loaded time.Time
	admins *tls.Certificate
	// names are this node's host names. issued has a certificate from the
	// cluster for each address at which the node was reached.
	names  []string
	issued map[string]*tls.Certificate
	// fault is the last error that was logged.
	fault string
}

func (c *certificates) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.loaded) > certificateRefresh {
		c.load(hello.Context())
	}
	if c.admins != nil {
		return c.admins, nil
	}
	// The address may be a floating one, which is not among this node's own.
	reached, _, _ := strings.Cut(hostOf(hello.Conn.LocalAddr().String()), "%")
	if c.issued[reached] == nil {
		names := c.names
		if !slices.Contains(names, reached) {
			names = append(slices.Clone(names), reached)
		}
		certificate, err := c.host.Keys.IssueWeb(names, time.Now())
		if err != nil {
			return nil, err
		}
		c.issued[reached] = certificate
	}
	return c.issued[reached], nil
}

func (c *certificates) load(ctx context.Context) {
	c.loaded, c.issued, c.names = time.Now(), map[string]*tls.Certificate{}, c.ownNames(ctx)
	path := c.host.Root.Settings(certificateFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		c.admins = nil
		return
	}
	// A renewal writes two files. Until they match, the previous certificate stays in use.
	certificate, err := tls.LoadX509KeyPair(path, c.host.Root.Settings(keyFile))
	if err == nil {
		c.admins, c.fault = &certificate, ""
	} else if err.Error() != c.fault {
		c.host.Logger.Error("cannot use the console's certificate", "file", path, "error", err)
		c.fault = err.Error()
	}
}

func (c *certificates) ownNames(ctx context.Context) []string {
	names := []string{"localhost"}
	if hostname, err := os.Hostname(); err == nil {
		names = append(names, hostname)
	}
	identity, _ := api.Identify.Call(ctx, c.agent, api.None{}) // It answers from memory.
	for _, node := range identity.Nodes {
		if node.Name == c.host.Node {
			for _, address := range (settings.Controller{Addresses: node.Addresses}).MeshAddresses() {
				names = append(names, hostOf(address))
			}
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == c.host.Node })
	slices.Sort(names)
	return append([]string{c.host.Node}, slices.Compact(names)...)
}

// cover reports whether the certificate in use is for a host name.
func (c *certificates) cover(name string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.admins != nil && c.admins.Leaf.VerifyHostname(name) == nil {
		return true
	}
	return slices.ContainsFunc(c.names, func(own string) bool { return strings.EqualFold(own, name) })
}

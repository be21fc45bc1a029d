package wire

import (
	"context"
	"crypto/tls"
	"net"

	"systole/internal/keys"
)

// NewcomerName is the TLS server name for which a controller asks for no certificate of the
// cluster's. A machine that is to join uses it, and proves itself with a token.
const NewcomerName = "join.systole"

// HandleNewcomers names the function that serves such machines. It gets the connection after
// the TLS handshake, and must trust nothing that arrives on it.
func (m *Mesh) HandleNewcomers(serve func(context.Context, net.Conn)) { m.newcomers.Store(&serve) }

// newcomer ends the greeting of a connection that is no link.
type newcomer struct{ conn net.Conn }

func (newcomer) Error() string { return "it is no controller" }

// serverConfig accepts controllers, and any certificate from a newcomer.
func (m *Mesh) serverConfig() *tls.Config {
	config := m.credential().Config(controller(""))
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName != NewcomerName {
			return nil, nil
		}
		open := m.credential().Config(keys.Identity{})
		open.VerifyConnection, open.ClientCAs = nil, nil
		return open, nil
	}
	return config
}

func (m *Mesh) serveNewcomer(conn net.Conn) {
	if serve := m.newcomers.Load(); serve != nil {
		(*serve)(m.life, conn)
	}
}

// Versions are the newest and the oldest protocol that a build speaks.
type Versions struct{ Protocol, Oldest int }

// OwnVersions returns those of this build.
func OwnVersions() Versions { return Versions{Protocol(), oldestProtocol} }

// CheckVersions says why a machine's build could not work with this cluster, if it could not.
func (m *Mesh) CheckVersions(name string, theirs Versions) error {
	mine := m.hello(0, 0)
	return checkHellos(m.self, name, mine, hello{Cluster: mine.Cluster, Protocol: theirs.Protocol, Floor: theirs.Oldest})
}

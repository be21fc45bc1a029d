// Package membership creates a cluster, and lets machines join and leave it.
// Unlike the other operations, these act on the machine that they run on.
package membership

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"systole/internal/api"
	"systole/internal/host"
	"systole/internal/keys"
	"systole/internal/paths"
	"systole/internal/settings"
	"systole/internal/wake"
	"systole/internal/wire"
	"systole/ops"
)

// Machine is the machine that is to become a node.
type Machine struct {
	Root paths.Root
	// Name is its host name if empty.
	Name string
	// Addresses is ADDRESS[:PORT][,ADDRESS...], or empty to have the address found.
	Addresses string
	// Check makes the checks, and changes nothing.
	Check bool
}

// Place is where a machine has ended up.
type Place struct {
	Cluster   string   `json:"cluster"`
	Node      string   `json:"node"`
	Addresses []string `json:"addresses"`
	// Started is false if the machine has no systemd unit for the agent. The admin must then start the agent.
	Started bool `json:"started"`
	// ClusterVersion is the version of Systole on the controller that let it in.
	ClusterVersion string `json:"cluster_version,omitempty"`
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.CodeInvalid, "%v", err)
}

// prepare fills in the machine's name, and checks that it is free to become a node.
func (m *Machine) prepare() (err error) {
	if m.Name == "" {
		if m.Name, err = os.Hostname(); err != nil {
			return err
		}
	}
	if name, _, _ := strings.Cut(m.Name, "."); name == "localhost" {
		return invalid(errors.New("a node has its host's name, and this machine has none; " +
			"give it one with: hostnamectl set-hostname NAME"))
	}
	return invalid(cmp.Or(settings.CheckNodeName(m.Name), host.CheckBlank(m.Root), host.CheckWritable(m.Root)))
}

// controller describes the machine as a controller, after checking that the addresses are its own.
func (m *Machine) controller() (settings.Controller, error) {
	self, err := settings.ParseController(m.Name + "=" + m.Addresses)
	if err == nil {
		err = host.CheckAddresses(host.Addresses(), self)
	}
	return self, invalid(err)
}

// Init makes the machine a cluster of one.
func Init(ctx context.Context, m Machine, name string) (place Place, err error) {
	if err := m.prepare(); err != nil {
		return place, err
	}
	if m.Addresses == "" {
		if m.Addresses, err = host.MainAddress(); err != nil {
			return place, invalid(err)
		}
	}
	self, err := m.controller()
	if err != nil {
		return place, err
	}
	cluster, err := settings.New(name, []string{m.Name + "=" + m.Addresses})
	if err != nil {
		return place, invalid(err)
	}
	release, err := answerProbes(ctx, self.MeshAddresses(), rand.Text())
	if err != nil {
		return place, err
	}
	release()
	place = Place{Cluster: name, Node: m.Name, Addresses: self.Addresses}
	if m.Check {
		return place, nil
	}
	if err := cluster.Create(m.Root); err != nil {
		return place, err
	}
	return place, place.start(ctx, m.Root)
}

// answerProbes listens on the node's ports until the returned function is called, so that
// the cluster can check that it reaches them. This also shows that the ports are free.
func answerProbes(ctx context.Context, addresses []string, nonce string) (release func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var waits []func()
	release = func() {
		cancel()
		for _, wait := range waits {
			wait()
		}
	}
	for _, address := range settings.Binds(addresses) {
		wait, err := wire.AnswerProbes(ctx, address, nonce)
		if err != nil {
			release()
			return nil, api.Errorf(api.CodeInvalid, "the agent could not listen: %v", err)
		}
		waits = append(waits, wait)
	}
	return release, nil
}

// Join adds the machine to a cluster. controller is ADDRESS[:PORT][,ADDRESS...] of the controller that made the token.
func Join(ctx context.Context, m Machine, controller, tokenText string) (place Place, err error) {
	token, err := keys.ParseToken(tokenText)
	if err := cmp.Or(invalid(err), m.prepare()); err != nil {
		return place, err
	}
	sponsor, err := settings.ParseController("controller=" + controller)
	if err != nil {
		return place, invalid(err)
	}
	if m.Addresses == "" {
		if m.Addresses, err = addressesToward(sponsor.MeshAddresses()); err != nil {
			return place, err
		}
	}
	request, listening, err := m.redemption(token)
	if err != nil {
		return place, err
	}
	release, err := answerProbes(ctx, listening, request.Nonce)
	if err != nil {
		return place, err
	}
	admission, err := api.Redeem.Call(ctx, inviterAt(sponsor.MeshAddresses(), token), request)
	release()
	place = Place{Cluster: admission.Cluster, Node: m.Name, Addresses: request.Addresses, ClusterVersion: admission.Version}
	if err != nil || m.Check {
		return place, err
	}
	if err := m.install(admission, listening); err != nil {
		return place, fmt.Errorf("the cluster has admitted this machine, but %w; mend that, and join again with a new token", err)
	}
	return place, place.start(ctx, m.Root)
}

// redemption returns the request with which the machine redeems its
// token, and each HOST:PORT at which it must answer meanwhile.
func (m *Machine) redemption(token keys.Token) (r api.Redemption, listening []string, err error) {
	versions := wire.OwnVersions()
	r = api.Redemption{
		Secret: token.Secret, Purpose: api.Purpose(token.Purpose), Node: m.Name,
		Protocol: versions.Protocol, Oldest: versions.Oldest, Check: m.Check,
	}
	self, err := m.controller()
	if err != nil {
		return r, nil, err
	}
	if r.Purpose != api.JoinAsRemote {
		r.Addresses, r.Nonce = self.Addresses, rand.Text()
		return r, self.MeshAddresses(), nil
	}
	port := ""
	for _, address := range self.Addresses {
		if address, err = settings.RemoteAddress(address, port); err != nil {
			return r, nil, invalid(err)
		}
		_, port, _ = net.SplitHostPort(address)
		r.Addresses = append(r.Addresses, address)
	}
	return r, r.Addresses, nil
}

// addressesToward returns this machine's address on each of a controller's links.
func addressesToward(endpoints []string) (string, error) {
	var own []string
	for _, endpoint := range endpoints {
		conn, err := net.Dial("udp", endpoint) // which sends nothing
		if err != nil {
			return "", api.Errorf(api.CodeInvalid, "this machine has no way to the controller: %v", err)
		}
		if address := host.LocalAddress(conn); !slices.Contains(own, address) {
			own = append(own, address)
		}
		_ = conn.Close()
	}
	return strings.Join(own, ","), nil
}

// dialPatience bounds the attempt to reach one address of a controller.
const dialPatience = 10 * time.Second

// inviterAt returns a transport that accepts only the controller that made a token.
func inviterAt(endpoints []string, token keys.Token) api.Transport {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialPatience}, Config: token.Config(wire.NewcomerName)}
	return api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		var failures []string
		for _, endpoint := range endpoints {
			conn, err := dialer.DialContext(ctx, "tcp", endpoint)
			if errors.Is(err, keys.ErrWrongPin) {
				return nil, api.Errorf(api.CodeDenied, "the token is wrong for %s: %v", endpoint, err)
			}
			if err == nil {
				return api.NewClient(func(context.Context) (net.Conn, error) { return conn, nil }).RoundTrip(ctx, call)
			}
			failures = append(failures, err.Error())
		}
		return nil, api.Errorf(api.CodeUnreachable,
			"cannot reach the controller (%s); its agent must run, and its port be open for TCP",
			strings.Join(failures, "; "))
	})
}

func (m *Machine) install(admission api.Admission, listening []string) error {
	if admission.Credential != nil {
		// A remote node listens on all addresses, or on a single one if it shares its machine.
		listen := listening[0]
		if m.Root == "/" || len(listening) > 1 {
			_, listen, _ = net.SplitHostPort(listen)
		}
		_, err := settings.JoinAsRemote(m.Root, admission.Credential, listen)
		return err
	}
	cluster, settingsErr := settings.Parse(admission.Settings)
	secrets, keyErr := keys.Parse(admission.Key)
	if err := errors.Join(settingsErr, keyErr); err != nil {
		return err
	}
	return cluster.CreateWith(m.Root, secrets)
}

// arrivalPatience is how long a node whose agent has started may take to come online.
const arrivalPatience = 2 * time.Minute

// start starts the agent's unit if there is one, and waits until the node has joined.
func (p *Place) start(ctx context.Context, root paths.Root) (err error) {
	if p.Started, err = host.StartAgent(ctx, root); err != nil || !p.Started {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, arrivalPatience)
	defer cancel()
	for agent := api.Local(root.Socket()); !hasArrived(ctx, agent, p.Node); {
		if !wake.After(ctx, 50*time.Millisecond) {
			return api.Errorf(api.CodeTimeout, "the agent has started, but %s is not online yet; see systole status", p.Node)
		}
	}
	return nil
}

// hasArrived reports whether a node is online, and has its vote if it is a controller.
func hasArrived(ctx context.Context, agent api.Transport, name string) bool {
	identity, _ := api.Identify.Call(ctx, agent, api.None{})
	node, err := ops.MemberNamed(identity, name)
	if err != nil || !node.Online || node.Remote {
		return node.Online
	}
	membership, _ := api.ShowMembership.Call(ctx, agent, api.None{})
	return slices.ContainsFunc(membership.Controllers, func(c api.Controller) bool { return c.Name == name && c.Votes })
}

// Invitation is a token, as the command that redeems it.
type Invitation struct {
	Command string    `json:"command"`
	Address string    `json:"address"`
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

// Invite has the nearest controller make a token.
func Invite(ctx context.Context, c *ops.Cluster, request api.InviteRequest) (Invitation, error) {
	reply, err := api.Invite.Call(ctx, c, request)
	address := strings.Join(reply.Addresses, ",")
	command := shellquote.Join("systole", "cluster", "join", address, reply.Token)
	return Invitation{command, address, reply.Token, reply.Expires}, err
}

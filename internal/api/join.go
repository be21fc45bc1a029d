package api

import "time"

// The methods by which a machine gets into a cluster, and out of it.
var (
	// Invite makes a token for joining. Only the controller that made the token accepts it.
	Invite = Method[InviteRequest, Invitation]{"invite", RightAdmin, Here, false}
	// Dissolve has a controller of a stopped cluster end its agent, and forget the cluster.
	Dissolve = Method[None, None]{"dissolve", RightAdmin, Here, false}
	// Knock reports whether a controller can open a connection to a remote node's agent.
	Knock = Method[KnockRequest, bool]{"knock", RightAdmin, Here, true}

	// Redeem is the only method that a machine without the cluster's key may call. A successful call uses the token up.
	Redeem = Method[Redemption, Admission]{"redeem", RightAgent, Here, false}
)

// Purpose is what a token is for.
type Purpose byte

// The purposes.
const (
	JoinAsController Purpose = 'c'
	JoinAsWitness    Purpose = 'w'
	JoinAsRemote     Purpose = 'r'
	// LeaveCluster lets a controller have itself removed, once its agent has ended.
	LeaveCluster Purpose = 'l'
)

// String words what a token is for.
func (p Purpose) String() string {
	switch p {
	case JoinAsController:
		return "join as a controller"
	case JoinAsWitness:
		return "join as a witness"
	case JoinAsRemote:
		return "join as a remote node"
	case LeaveCluster:
		return "leave the cluster"
	}
	return "do what only a newer Systole knows"
}

// The lifetime of a token.
const (
	DefaultTokenLifetime = time.Hour
	MaxTokenLifetime     = 7 * 24 * time.Hour
)

// InviteRequest describes a token.
type InviteRequest struct {
	Purpose Purpose
	// Node is the only name that may use it, or empty for any.
	Node     string
	Lifetime time.Duration
}

// Invitation is a token, and the addresses at which to redeem it.
type Invitation struct {
	Token     string
	Addresses []string
	Expires   time.Time
}

// Redemption is the request of a machine that uses a token: the token's secret, and a description of the machine.
type Redemption struct {
	Secret  [16]byte
	Purpose Purpose
	Node    string
	// Addresses are the machine's, one for each link. On each of them, the machine answers probes that contain Nonce.
	Addresses []string
	Nonce     string
	// Protocol and Oldest are the newest and the oldest protocol that its build speaks.
	Protocol, Oldest int
	// Check makes the checks, and changes nothing.
	Check bool
}

// Admission is what a machine needs in order to become a node.
type Admission struct {
	Cluster string
	// Version is that of the controller that answered.
	Version string
	// Settings and Key are a controller's files, and Credential a remote node's.
	Settings, Key, Credential []byte
}

// KnockRequest names a remote node, and the HOST:PORT of each of its links.
type KnockRequest struct {
	Node      string
	Addresses []string
}

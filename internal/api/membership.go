package api

import "systole/cib"

// The methods that show and change the cluster's controllers and its key.
var (
	// ShowMembership answers from this node's own store and links, with or without quorum.
	ShowMembership = Method[None, Membership]{"membership", RightAdmin, Here, true}
	// ChangeControllers makes all parts of a change at once, or none.
	ChangeControllers = Method[ControllerChange, None]{"change-controllers", RightAdmin, Elected, false}
	// Force makes this node the only voter, with whatever its store holds.
	Force = Method[None, None]{"force", RightAdmin, Here, false}
	// Rejoin sets this node's store aside, to catch up from another lineage.
	Rejoin = Method[None, None]{"rejoin", RightAdmin, Here, false}
	// RotateKey gives every controller a new key. The old one stays accepted if there are remote nodes.
	RotateKey = Method[None, Rotation]{"rotate-key", RightAdmin, Elected, false}
	// RetireKeys has every controller accept only the key in use.
	RetireKeys = Method[None, Rotation]{"retire-keys", RightAdmin, Elected, true}
	// TakeBackup returns all that is needed to build the cluster again.
	TakeBackup = Method[None, Backup]{"backup", RightAdmin, ElectedOrHere, true}
	// RestoreBackup commits a backup's configuration and stacks in place of the present ones.
	RestoreBackup = Method[Backup, CommitReply]{"restore", RightAdmin, Elected, true}
)

// These refuse what the change of the same name would refuse, and change nothing. They
// are methods of their own, so that no agent can take one for the change itself.
var (
	CheckControllers = Method[ControllerChange, None]{"check-controllers", RightAdmin, Elected, true}
	CheckForce       = Method[None, Recovery]{"check-force", RightAdmin, Here, true}
	CheckRejoin      = Method[None, Recovery]{"check-rejoin", RightAdmin, Here, true}
	CheckRotateKey   = Method[None, Rotation]{"check-rotate-key", RightAdmin, Elected, true}
	CheckRetireKeys  = Method[None, Rotation]{"check-retire-keys", RightAdmin, Elected, true}
)

// Recovery is what the store of a node holds, which it would go on with or give up.
type Recovery struct {
	Revision uint64
	// Holders are the other controllers that may still run resources.
	Holders []string
}

// Membership is the controllers, as one of them sees them.
type Membership struct {
	Cluster, Self, Elected string
	Controllers            []Controller
	// FirstShot is the node of a pair that fences at once when the other falls silent.
	FirstShot string
	// Protocol is the version in use.
	Protocol int
	// Keys are fingerprints, that of the key in use first.
	Keys     []string
	Problems []string
}

// Controller is one controller's place in the cluster.
type Controller struct {
	Node
	Votes bool
	// Links are those from the answering node.
	Links []Link
}

// Link is one way to a controller: to an Address, or Via another.
type Link struct {
	Address, Via string
	Up           bool
	Error        string
}

// ControllerChange names what to change. Add and Readdress are NODE=ADDRESS[:PORT][,ADDRESS...].
type ControllerChange struct {
	Add, Remove, Readdress string
	// Witness makes the added node one.
	Witness bool
}

// Rotation is the state of the key after a change.
type Rotation struct {
	// Key is the fingerprint of the key in use.
	Key string
	// Remotes are the nodes for whose sake older keys are still accepted.
	Remotes []string
}

// Backup is a cluster without its status. It holds secrets.
type Backup struct {
	// Settings and Key are the files of those names.
	Settings, Key []byte
	// Config is the <cib> as of Revision. Stale is true if no node was elected, so that there may be a later one.
	Config   []byte
	Revision uint64
	Stale    bool
	Stacks   []Stack
	Tickets  []cib.TicketState
	// Generations keeps revoked credentials void.
	Generations map[string]uint64
	// Secrets are the values that nodes keep in files, as the node that took the backup had them.
	Secrets []Secret
}

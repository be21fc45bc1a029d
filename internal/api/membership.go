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

// These methods make the checks of the corresponding change, for a dry run. They are separate
// methods and not a flag, since an agent that did not know the flag would make the change.
var (
	CheckControllers = Method[ControllerChange, None]{"check-controllers", RightAdmin, Elected, true}
	CheckForce       = Method[None, Recovery]{"check-force", RightAdmin, Here, true}
	CheckRejoin      = Method[None, Recovery]{"check-rejoin", RightAdmin, Here, true}
	CheckRotateKey   = Method[None, Rotation]{"check-rotate-key", RightAdmin, Elected, true}
	CheckRetireKeys  = Method[None, Rotation]{"check-retire-keys", RightAdmin, Elected, true}
)

// Recovery describes what a node's store holds. [Force] would keep that, and [Rejoin] would discard it.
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

// Link is one network path to a controller: directly to an Address, or Via another controller.
type Link struct {
	Address, Via string
	Up           bool
	Error        string
}

// ControllerChange names what to change. Add and Readdress are NODE=ADDRESS[:PORT][,ADDRESS...].
type ControllerChange struct {
	Add, Remove, Readdress string
	// Witness adds the node as a witness.
	Witness bool
}

// Rotation is the state of the key after a change.
type Rotation struct {
	// Key is the fingerprint of the key in use.
	Key string
	// Remotes are the remote nodes that may still have a credential from
	// an older key. Older keys are accepted for their sake.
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
	// Generations has the lowest valid credential of each remote node, so that revoked ones stay revoked after a restore.
	Generations map[string]uint64
	// Secrets are the values that nodes keep in files, as the node that took the backup had them.
	Secrets []Secret
}

package api

// The methods for the credentials of remote and guest nodes. Each takes the node's name.
var (
	// IssueCredential returns the node's credential, as the text of its file.
	IssueCredential = Method[string, []byte]{"issue-credential", RightAdmin, Elected, true}
	// RevokeCredential voids every credential issued to the node so far.
	RevokeCredential = Method[string, None]{"revoke-credential", RightAdmin, Elected, false}
	// CheckRemoteName refuses the names that those two refuse, and does nothing else.
	CheckRemoteName = Method[string, None]{"check-remote-name", RightAdmin, Elected, true}
	// GuestCredential returns the credential of a bundle's guest, to the remote
	// node that is starting its container.
	GuestCredential = Method[string, []byte]{"guest-credential", RightAdmin, Here, true}
)

// The methods with which a migration reaches remote and guest nodes.
var (
	// AdoptGuest starts an agent in a bundle's container that Pacemaker has left running. Call it on the host, through [On].
	AdoptGuest = Method[Guest, None]{"adopt-guest", RightAdmin, Here, true}
	// Connect starts a connection in maintenance mode, in which no plan would.
	Connect = Method[ConnectRequest, None]{"connect", RightAdmin, Elected, false}
)

// Guest names a container, and has the credential of the guest node in it.
type Guest struct {
	// Engine is "docker" or "podman".
	Engine, Container string
	Credential        []byte
}

// ConnectRequest names a remote or guest node, and the controller that is to host its connection.
type ConnectRequest struct{ Remote, Controller string }

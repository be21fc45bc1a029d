package api

// The methods for the credentials of remote and guest nodes. Each takes the node's name.
var (
	// IssueCredential returns the node's credential, as the text of its file.
	IssueCredential = Method[string, []byte]{"issue-credential", RightAdmin, Elected, true}
	// RevokeCredential voids every credential issued to the node so far.
	RevokeCredential = Method[string, None]{"revoke-credential", RightAdmin, Elected, false}
	// GuestCredential returns the credential of a bundle's guest, to the remote
	// node that is starting its container.
	GuestCredential = Method[string, []byte]{"guest-credential", RightAdmin, Here, true}
)

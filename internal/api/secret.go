package api

// The methods for secrets, which nodes keep in files and not in the configuration.
var (
	// PutSecret gives a secret to every node that is to have it. Its Version is ignored.
	// The reply says which nodes missed it, and will fetch it before they next start the resource.
	PutSecret = Method[Secret, string]{"put-secret", RightAdmin, Elected, true}
	// HeldSecrets returns what one controller holds: for a resource, or for all if that is "".
	// A remote node may call it for a resource that it is acting on.
	HeldSecrets = Method[string, []Secret]{"held-secrets", RightAdmin, Here, true}
	// StoreSecret has one node keep a secret, unless it has a later version. A remote node
	// only updates those that it has.
	StoreSecret = Method[Secret, None]{"store-secret", RightAdmin, Here, true}
)

// MaxSecretSize bounds a secret's value.
const MaxSecretSize = 64 << 10

// Secret is one parameter of one resource. An empty Value says that it has been removed.
type Secret struct {
	Resource, Name, Value string
	// Version orders the values of a secret. It is 0 for a file that something else wrote.
	Version uint64
}

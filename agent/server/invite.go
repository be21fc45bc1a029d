package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"systole/internal/api"
	"systole/internal/codec"
	"systole/internal/durable"
	"systole/internal/keys"
	"systole/internal/settings"
)

// invitation is a controller's record of a token that it has made. Its file is named by the hash of the token's secret.
type invitation struct {
	Version int
	api.InviteRequest
	Expires time.Time
	// Caller and Origin are those of the call that made the token. The change that the token leads to is made in their name.
	Caller api.Caller
	Origin api.Origin
	// UsedBy is the node that has used it, or empty.
	UsedBy string
}

const (
	invitationVersion = 1
	// maxInvitations bounds the tokens that a controller keeps records of.
	maxInvitations = 5000
	// invitationMemory is how long an expired token is still recognised, so that its holder learns why it fails.
	invitationMemory = 24 * time.Hour
)

func (s *Server) invitationPath(secret [16]byte) string {
	sum := sha256.Sum256(secret[:])
	return s.Root.State("tokens", hex.EncodeToString(sum[:]))
}

func readInvitation(path string) (invitation, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return invitation{}, err
	}
	return codec.Unmarshal[invitation](content)
}

func (i invitation) write(path string) error {
	content, err := codec.Marshal(i)
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return durable.WriteFile(path, content, 0o600)
}

func (s *Server) invite(ctx context.Context, caller api.Caller, request api.InviteRequest) (api.Invitation, error) {
	request.Lifetime = cmp.Or(request.Lifetime, api.DefaultTokenLifetime)
	if err := s.checkInvitation(ctx, request); err != nil {
		return api.Invitation{}, err
	}
	if s.sweepInvitations() >= maxInvitations {
		return api.Invitation{}, api.Errorf(api.CodeInvalid, "%s has made %d tokens lately; make this one on another controller",
			s.Self, maxInvitations)
	}
	token := s.Keys.Issue(keys.Identity{Name: s.Self, Role: keys.RoleController}).NewToken(byte(request.Purpose))
	note := invitation{
		Version: invitationVersion, InviteRequest: request, Expires: time.Now().Add(request.Lifetime),
		Caller: caller, Origin: api.OriginOf(ctx),
	}
	self, _ := settings.Find(s.Store.View().Controllers, s.Self)
	return api.Invitation{Token: token.Text(), Addresses: self.Addresses, Expires: note.Expires},
		note.write(s.invitationPath(token.Secret))
}

// checkInvitation refuses a token that could not be used.
func (s *Server) checkInvitation(ctx context.Context, request api.InviteRequest) error {
	if request.Lifetime < 0 || request.Lifetime > api.MaxTokenLifetime {
		return api.Errorf(api.CodeInvalid, "a token may last at most %d days", api.MaxTokenLifetime/(24*time.Hour))
	}
	if err := settings.CheckNodeName(cmp.Or(request.Node, "any")); err != nil {
		return api.Errorf(api.CodeInvalid, "%v", err)
	}
	switch request.Purpose {
	case api.JoinAsController, api.JoinAsRemote:
		return nil
	case api.JoinAsWitness:
		if len(settings.Workers(s.Store.View().Controllers)) < 2 {
			return api.Errorf(api.CodeInvalid, "a witness breaks the tie between two controllers; let the second one join first")
		}
		return nil
	case api.LeaveCluster:
		_, err := s.planRoster(ctx, api.ControllerChange{Remove: request.Node})
		return err
	}
	return api.Errorf(api.CodeInvalid, "a token cannot %s", request.Purpose)
}

// sweepInvitations removes the notes of tokens that expired long ago, and counts the rest.
func (s *Server) sweepInvitations() (kept int) {
	entries, _ := os.ReadDir(s.Root.State("tokens"))
	for _, entry := range entries {
		path := s.Root.State("tokens", entry.Name())
		if note, err := readInvitation(path); err == nil && time.Since(note.Expires) > invitationMemory {
			_ = os.Remove(path) // The next sweep tries again.
		} else {
			kept++
		}
	}
	return kept
}

// findInvitation returns the note of a token that a machine may use now.
func (s *Server) findInvitation(r api.Redemption) (invitation, error) {
	const again = "; make another with: systole cluster token"
	note, err := readInvitation(s.invitationPath(r.Secret))
	switch {
	case errors.Is(err, os.ErrNotExist), err == nil && note.Purpose != r.Purpose:
		return note, api.Errorf(api.CodeDenied, "the token is wrong: this cluster does not know it"+again)
	case err != nil:
		return note, err
	case note.UsedBy != "":
		return note, api.Errorf(api.CodeDenied, "the token has been used already, by %s"+again, note.UsedBy)
	case time.Now().After(note.Expires):
		return note, api.Errorf(api.CodeDenied, "the token expired at %s"+again, note.Expires.UTC().Format(time.DateTime+" UTC"))
	case note.Node != "" && !strings.EqualFold(note.Node, r.Node):
		return note, api.Errorf(api.CodeDenied, "the token is for the node %s, and this machine is named %s", note.Node, r.Node)
	}
	return note, nil
}

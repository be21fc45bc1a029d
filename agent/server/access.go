package server

import (
	"systole/cib"
	"systole/internal/api"
)

// authorize settles the right of a caller who is not an admin by the socket's word.
func (s *Server) authorize(caller api.Caller) api.Caller {
	if caller.Right == api.RightAgent && !caller.Remote {
		// Until access control lists narrow it, the client group may do everything.
		caller.Right = api.RightAdmin
	}
	return caller
}

// restricted reports whether access control lists apply to a caller. A remote
// has been confined already, by the controller that hosts it.
func restricted(caller api.Caller) bool { return caller.Right < api.RightAdmin && !caller.Remote }

// visible returns the part of the configuration that a restricted caller may
// read. It may change root.
func (s *Server) visible(caller api.Caller, _ *cib.Element) (*cib.Element, error) {
	return nil, api.Errorf(api.CodeDenied, "%s may not read the configuration", caller.Node)
}

// permitted takes the document that a restricted caller made from
// its visible part of current, and returns the whole document with that change.
func (s *Server) permitted(caller api.Caller, _, _ *cib.Element) (*cib.Element, error) {
	return nil, api.Errorf(api.CodeDenied, "%s may not change the configuration", caller.Node)
}

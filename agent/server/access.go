package server

import (
	"systole/cib"
	"systole/internal/api"
)

// authorize decides the right of a member of the client group. It is that
// of an admin, unless access control lists restrict the user.
func (s *Server) authorize(caller api.Caller) api.Caller {
	if caller.Right != api.RightAgent || caller.Remote {
		return caller
	}
	// Before there is a configuration, it is not known whether access control lists will apply.
	if root, err := cib.Parse(s.Store.View().State.Config().Config); err == nil {
		if acl := aclOf(caller, root); acl == nil || acl.Unlimited() {
			caller.Right = api.RightAdmin
		}
	}
	return caller
}

// restricted reports whether access control lists apply to a caller. A remote
// has been confined already, by the controller that hosts it.
func restricted(caller api.Caller) bool { return caller.Right < api.RightAdmin && !caller.Remote }

func aclOf(caller api.Caller, root *cib.Element) *cib.ACL {
	if caller.ACLRole != "" {
		return cib.RoleACL(root, caller.User, caller.ACLRole)
	}
	return cib.ReadACL(root, caller.User, caller.Groups)
}

func denied(err error) error { return api.Errorf(api.CodeDenied, "%v", err) }

// visible returns the part of a snapshot that a restricted caller may read.
func visible(caller api.Caller, snapshot api.Snapshot) (api.Snapshot, error) {
	root, err := cib.Parse(snapshot.Config)
	if err != nil {
		return api.Snapshot{}, err
	}
	acl := aclOf(caller, root)
	if acl == nil {
		return snapshot, nil
	}
	stored := root.Clone().Attrs
	cib.WriteStatus(root, &snapshot.Status)
	if root, err = acl.Visible(root); err != nil {
		return api.Snapshot{}, denied(err)
	}
	status, err := cib.ReadStatus(root)
	if err != nil {
		return api.Snapshot{}, err
	}
	if root.Child("status") == nil {
		snapshot.Cluster = api.Cluster{Identity: snapshot.Cluster.Identity}
	}
	root.Remove(root.Child("status"))
	root.Ensure("configuration")
	root.Attrs = stored
	snapshot.Config, snapshot.Status = root.CompactXML(), *status
	return snapshot, nil
}

// permitted takes the document that a restricted caller made from its visible
// part of current, and returns the whole document with that change.
func permitted(caller api.Caller, current, draft *cib.Element) (*cib.Element, error) {
	if current == nil {
		return nil, api.Errorf(api.CodeDenied, "only an admin may write the first configuration")
	}
	acl := aclOf(caller, current)
	if acl == nil {
		// The draft may lack what was hidden while the lists were in force.
		return nil, api.Errorf(api.CodeConflict, "access control has been turned off meanwhile")
	}
	draft.Remove(draft.Child("status"))
	next, err := acl.Permit(current, draft)
	if err != nil {
		return nil, denied(err)
	}
	return next, nil
}

// mayWriteStatus checks a restricted caller's change to the status against the access control lists.
// part is a node's state with only the attribute or the history that the call changes.
func (s *Server) mayWriteStatus(caller api.Caller, part cib.NodeState) error {
	if !restricted(caller) {
		return nil
	}
	root, err := cib.Parse(s.Store.View().State.Config().Config)
	if err != nil {
		return api.Errorf(api.CodeDenied, "the cluster has no configuration yet, so only root may change it")
	}
	acl := aclOf(caller, root)
	if acl == nil {
		return nil
	}
	part.ID = part.Name
	for node := range root.Child("configuration").Child("nodes").Named("node") {
		if node.Get("uname") == part.Name {
			part.ID = node.ID()
		}
	}
	cib.WriteStatus(root, &cib.Status{Nodes: []cib.NodeState{part}})
	access := acl.Access(root)
	for e := range root.Child("status").Walk() {
		if (e.Name == "nvpair" || e.Name == "lrm_resource") && access[e] == cib.AccessWrite {
			return nil
		}
	}
	return api.Errorf(api.CodeDenied, "permission denied: no ACL lets %s change that in the status of %s", caller.User, part.Name)
}

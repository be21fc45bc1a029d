package ops

import (
	"os/user"

	"systole/cib"
)

// UserACL returns the limits that a document puts on [Cluster.User], or nil if there are none.
func (c *Cluster) UserACL(root *cib.Element) *cib.ACL {
	if c.User == "" || cib.ReadACL(root, c.User, nil) == nil {
		return nil
	}
	return cib.ReadACL(root, c.User, groupsOf(c.User))
}

// groupsOf names an account's groups. An ACL may name a user that this machine does not know, who then has none.
func groupsOf(name string) (groups []string) {
	account, err := user.Lookup(name)
	if err != nil {
		return nil
	}
	ids, _ := account.GroupIds()
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			groups = append(groups, group.Name)
		}
	}
	return groups
}

// visible returns what [Cluster.User] may read of a document.
func (c *Cluster) visible(root *cib.Element) (*cib.Element, error) {
	if acl := c.UserACL(root); acl != nil {
		return acl.Visible(root)
	}
	return root, nil
}

// changeAsUser runs an edit on what [Cluster.User] may read of a draft, and keeps the result if that user may write it.
func (c *Cluster) changeAsUser(draft *Draft, change func(*Draft) error) (err error) {
	whole := draft.Root
	acl := c.UserACL(whole)
	if acl == nil {
		return change(draft)
	}
	if draft.Root, err = acl.Visible(whole); err != nil {
		return err
	}
	if err = change(draft); err != nil {
		return err
	}
	draft.Root, err = acl.Permit(whole, draft.Root)
	return err
}

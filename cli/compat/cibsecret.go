package compat

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"systole/cib"
	"systole/executor/secrets"
	"systole/internal/api"
	"systole/ops"
)

func cibsecret() tool {
	return tool{
		summary: `Keep a resource's parameter in a file on each node, and out of the configuration.

  set RESOURCE NAME [VALUE]   Store a value; without VALUE, that on standard input
  get RESOURCE NAME           Show this node's value
  check RESOURCE NAME         Compare it with its checksum
  stash RESOURCE NAME         Move a value from the configuration into the files
  unstash RESOURCE NAME       Move it back
  delete RESOURCE NAME        Remove it from both
  sync                        Give the others this node's files, after changing them by hand`,
		operands: "COMMAND [RESOURCE NAME [VALUE]]",
		flags:    []flag{{"-C", "Leave the configuration alone"}},
		run: func(c *call) error {
			words := append(slices.Clone(c.args), "", "", "")
			verb, secret := words[0], api.Secret{Resource: words[1], Name: words[2], Value: words[3]}
			switch count := len(c.args); {
			case verb == "sync" && count == 1:
				return c.syncSecrets()
			case !isSecretCommand(verb, count):
				return usagef("give a command with its operands; see --help")
			case secrets.CheckNames(secret) != nil:
				return usagef("%v", secrets.CheckNames(secret))
			case c.has("C") && strings.HasSuffix(verb, "stash"):
				return usagef("%s needs the configuration, so -C cannot be used", verb)
			}
			return c.secretCommand(verb, secret)
		},
	}
}

func isSecretCommand(verb string, words int) bool {
	known := slices.Contains([]string{"set", "get", "check", "stash", "unstash", "delete"}, verb)
	return known && words == 3 || verb == "set" && words == 4
}

// secretCommand orders its steps so that the secret's files exist on
// every node for as long as the configuration refers to them.
func (c *call) secretCommand(verb string, secret api.Secret) error {
	configured, err := c.configuredSecret(secret)
	switch {
	case err != nil:
		return err
	case verb == "stash" && (configured == "" || configured == cib.KeptOnNode):
		return exitf(exitNoSuch, "%s has no value of %s in the configuration", secret.Resource, secret.Name)
	case verb != "stash" && verb != "set" && !c.has("C") && configured != cib.KeptOnNode:
		return exitf(exitNoSuch, "%s does not keep %s as a secret", secret.Resource, secret.Name)
	case verb == "stash":
		secret.Value = configured
		return c.stashSecret(secret)
	case verb == "set" && secret.Value == "":
		if secret.Value, err = bufio.NewReader(c.stdin).ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		secret.Value = strings.TrimRight(secret.Value, "\r\n")
		return c.stashSecret(secret)
	case verb == "set":
		return c.stashSecret(secret)
	case verb == "delete":
		return c.dropSecret(secret, "")
	}
	value, err := secrets.Local().Read(secret.Resource, secret.Name)
	switch {
	case err == nil && verb == "get":
		c.printf("%s\n", value)
	case err == nil && verb == "unstash":
		return c.dropSecret(secret, value)
	}
	return err
}

func (c *call) stashSecret(secret api.Secret) error {
	if secret.Value == "" || strings.TrimRight(secret.Value, " \t\r\n") != secret.Value {
		return exitf(exitData, "a secret cannot be empty, or end in white space")
	}
	if err := c.putSecret(secret); err != nil {
		return fmt.Errorf("%w\nThe configuration is as it was; mend that, and run this again", err)
	}
	return c.configureSecret(secret, cib.KeptOnNode)
}

// dropSecret puts a value into the configuration, or none if it is "", and then removes the secret's files.
func (c *call) dropSecret(secret api.Secret, value string) error {
	if err := c.configureSecret(secret, value); err != nil {
		return err
	}
	if err := c.putSecret(api.Secret{Resource: secret.Resource, Name: secret.Name}); err != nil {
		return fmt.Errorf("%w\nTo remove the files that are left, run: cibsecret -C delete %s %s",
			err, secret.Resource, secret.Name)
	}
	return nil
}

func parameterSets(root *cib.Element, resource string) (cib.Sets, error) {
	owner, _, err := ops.FindResource(root, resource)
	if err == nil && owner.Name != "primitive" {
		// The nodes look for the file under the name of the resource that they run.
		err = usagef("%s is a %s; name the primitive in it", resource, owner.Name)
	}
	return cib.Sets{Root: root, Owner: owner, Kind: cib.InstanceAttributes}, err
}

func (c *call) configuredSecret(secret api.Secret) (string, error) {
	if c.has("C") {
		return "", nil
	}
	root, err := c.cluster().Document(c.ctx)
	if err != nil {
		return "", err
	}
	sets, err := parameterSets(root, secret.Resource)
	switch found := sets.Find(secret.Name); len(found) {
	case 0:
		return "", err
	case 1:
		return found[0].Value, err
	default:
		return "", &cib.AmbiguousError{Entries: found}
	}
}

func (c *call) configureSecret(secret api.Secret, value string) error {
	if c.has("C") {
		return nil
	}
	change := func(draft *ops.Draft) error {
		sets, err := parameterSets(draft.Root, secret.Resource)
		switch {
		case err != nil:
		case value == "":
			_, err = sets.Delete(secret.Name)
		case value == cib.KeptOnNode:
			err = draft.Stash(c.ctx, sets, secret.Name)
		default:
			_, _, err = sets.Put(secret.Name, value)
		}
		return err
	}
	_, err := c.cluster().Apply(c.ctx, ops.Editor{Note: "cibsecret " + strings.Join(c.args[:3], " "), Change: change})
	return err
}

func (c *call) putSecret(secret api.Secret) error {
	missed, err := c.cluster().PutSecret(c.ctx, secret)
	if missed != "" {
		c.warnf("%s: these nodes get the change when they next start %s:\n%s", c.name, secret.Resource, missed)
	}
	return err
}

// syncSecrets makes this node's values the newest.
func (c *call) syncSecrets() error {
	held, err := secrets.Local().List()
	for _, secret := range held {
		if secret.Value != "" {
			err = errors.Join(err, c.putSecret(secret))
		}
	}
	return err
}

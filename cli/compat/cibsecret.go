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
	"systole/ops"
)

func cibsecret() tool {
	return tool{
		summary: `Keep a resource's parameter in a file on each node, and out of the configuration. The files go by ssh.

  set RESOURCE NAME [VALUE]   Store a value; without VALUE, that on standard input
  get RESOURCE NAME           Show this node's value
  check RESOURCE NAME         Compare it with its checksum
  stash RESOURCE NAME         Move a value from the configuration into the files
  unstash RESOURCE NAME       Move it back
  delete RESOURCE NAME        Remove it from both
  sync                        Copy this node's files to the others`,
		operands: "COMMAND [RESOURCE NAME [VALUE]]",
		flags:    []flag{{"-C", "Leave the configuration alone"}},
		run: func(c *call) error {
			words := append(slices.Clone(c.args), "", "", "")
			verb, secret := words[0], nodeSecret{Resource: words[1], Name: words[2], Value: words[3]}
			switch count := len(c.args); {
			case verb == "sync" && count == 1:
				all, err := storedSecrets()
				if err != nil {
					return err
				}
				return c.sendSecrets(all...)
			case verb == receiveVerb && count == 1:
				return receiveSecrets(c.stdin)
			case !slices.Contains([]string{"set", "get", "check", "stash", "unstash", "delete"}, verb) || count != 3 && (count != 4 || verb != "set"):
				return usagef("give a command with its operands; see --help")
			case c.has("C") && strings.HasSuffix(verb, "stash"):
				return usagef("%s needs the configuration, so -C cannot be used", verb)
			}
			return c.secretCommand(verb, secret)
		},
	}
}

// secretCommand has the files in place on every node for as long as the configuration refers to them.
func (c *call) secretCommand(verb string, secret nodeSecret) error {
	configured, err := c.configuredSecret(secret)
	switch {
	case err != nil:
		return err
	case verb == "stash" && (configured == "" || configured == secrets.Placeholder):
		return exitf(exitNoSuch, "%s has no value of %s in the configuration", secret.Resource, secret.Name)
	case verb != "stash" && verb != "set" && !c.has("C") && configured != secrets.Placeholder:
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
	value, err := secret.read()
	switch {
	case err == nil && verb == "get":
		c.printf("%s\n", value)
	case err == nil && verb == "unstash":
		return c.dropSecret(secret, value)
	}
	return err
}

func (c *call) stashSecret(secret nodeSecret) error {
	if secret.Value == "" || strings.TrimRight(secret.Value, " \t\r\n") != secret.Value {
		return exitf(exitData, "a secret cannot be empty, or end in white space")
	}
	if err := c.spreadSecret(secret); err != nil {
		return fmt.Errorf("%w\nThe configuration is as it was; mend that, and run this again", err)
	}
	return c.configureSecret(secret, secrets.Placeholder)
}

// dropSecret removes the files, once the configuration has a value of its own, or none for "".
func (c *call) dropSecret(secret nodeSecret, value string) error {
	if err := c.configureSecret(secret, value); err != nil {
		return err
	}
	if err := c.spreadSecret(nodeSecret{Resource: secret.Resource, Name: secret.Name}); err != nil {
		return fmt.Errorf("%w\nTo remove the files that are left, run: cibsecret -C delete %s %s", err, secret.Resource, secret.Name)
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

func (c *call) configuredSecret(secret nodeSecret) (string, error) {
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

func (c *call) configureSecret(secret nodeSecret, value string) error {
	if c.has("C") {
		return nil
	}
	return c.cluster().Edit(c.ctx, "cibsecret "+strings.Join(c.args[:3], " "), func(root *cib.Element) error {
		sets, err := parameterSets(root, secret.Resource)
		if err == nil && value == "" {
			_, err = sets.Delete(secret.Name)
		} else if err == nil {
			_, _, err = sets.Put(secret.Name, value)
		}
		return err
	})
}

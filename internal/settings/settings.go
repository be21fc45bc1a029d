// Package settings owns the file that tells a controller who its peers are and
// where they listen. All else that an admin sets is in the replicated configuration.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxControllers bounds a cluster. Further machines join as remote nodes.
const MaxControllers = 64

// Settings is what every controller of a cluster has in common.
type Settings struct {
	Cluster string
	// Revision counts the changes of Controllers that the running cluster has made.
	Revision    uint64
	Controllers []Controller
}

// Controller is a node that runs Raft.
type Controller struct {
	Name string `toml:"name"`
	// ID is the node's id in the CIB.
	ID string `toml:"id"`
	// Addresses has one ADDRESS[:PORT] for each network link, best first.
	Addresses []string `toml:"addresses"`
	// Witness is true if the node votes, and runs nothing.
	Witness bool `toml:"witness,omitempty"`
}

// Equal reports whether two controllers are the same in every field.
func (c Controller) Equal(other Controller) bool {
	return c.Name == other.Name && c.ID == other.ID && c.Witness == other.Witness && slices.Equal(c.Addresses, other.Addresses)
}

// New makes settings from NODE=ADDRESS[:PORT][,ADDRESS...] arguments. The ids
// count from 1.
func New(cluster string, nodes []string) (*Settings, error) {
	s := &Settings{Cluster: cluster}
	for i, node := range nodes {
		controller, err := ParseController(node)
		if err != nil {
			return nil, err
		}
		controller.ID = strconv.Itoa(i + 1)
		s.Controllers = append(s.Controllers, controller)
	}
	return s, s.Validate()
}

// ParseController reads NODE=ADDRESS[:PORT][,ADDRESS...]. The ID is left empty.
func ParseController(text string) (Controller, error) {
	name, list, found := strings.Cut(text, "=")
	if !found {
		return Controller{}, fmt.Errorf("%q: give each node as NODE=ADDRESS, such as n1=192.0.2.1", text)
	}
	controller := Controller{Name: strings.TrimSpace(name)}
	for address := range strings.SplitSeq(list, ",") {
		controller.Addresses = append(controller.Addresses, strings.TrimSpace(address))
	}
	return controller, controller.validate()
}

// Find returns the controller with a name.
func Find(controllers []Controller, name string) (Controller, bool) {
	at := slices.IndexFunc(controllers, func(c Controller) bool { return c.Name == name })
	if at < 0 {
		return Controller{}, false
	}
	return controllers[at], true
}

// Names lists the controllers' names, in order.
func Names(controllers []Controller) []string {
	names := make([]string, len(controllers))
	for i, controller := range controllers {
		names[i] = controller.Name
	}
	return names
}

// Workers returns the controllers that are not witnesses.
func Workers(controllers []Controller) []Controller {
	return slices.DeleteFunc(slices.Clone(controllers), func(c Controller) bool { return c.Witness })
}

// Controller returns the controller with a name.
func (s *Settings) Controller(name string) (Controller, bool) { return Find(s.Controllers, name) }

// Self returns the controller that a host name stands for: the one with that
// name, or else the only one that differs by letter case or a domain.
func (s *Settings) Self(hostname string) (Controller, error) {
	if exact, found := s.Controller(hostname); found {
		return exact, nil
	}
	var near []Controller
	for _, c := range s.Controllers {
		a, b := strings.ToLower(c.Name)+".", strings.ToLower(hostname)+"."
		if strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
			near = append(near, c)
		}
	}
	if len(near) != 1 {
		return Controller{}, fmt.Errorf("this host is named %s, but the controllers of %s are %s",
			hostname, s.Cluster, strings.Join(Names(s.Controllers), ", "))
	}
	return near[0], nil
}

// NextID returns a numeric id above all that are in use.
func NextID(controllers []Controller) string {
	highest := 0
	for _, c := range controllers {
		id, _ := strconv.Atoi(c.ID) // an id that is no number cannot clash with one
		highest = max(highest, id)
	}
	return strconv.Itoa(highest + 1)
}

// Validate returns an error for the first setting that would keep the cluster from forming.
func (s *Settings) Validate() error {
	if err := checkName("cluster name", s.Cluster); err != nil {
		return err
	}
	if len(s.Controllers) > MaxControllers {
		return fmt.Errorf("%d controllers are over the limit of %d; add the rest as remote nodes", len(s.Controllers), MaxControllers)
	}
	switch workers := len(Workers(s.Controllers)); {
	case len(s.Controllers) == 0:
		return errors.New("a cluster needs at least one controller")
	case workers < 2 && workers < len(s.Controllers):
		return errors.New("a witness needs at least two other controllers, between which it breaks the tie")
	}
	owners := map[string]string{}
	for _, c := range s.Controllers {
		if err := errors.Join(c.validate(), checkName("id of "+c.Name, c.ID)); err != nil {
			return err
		}
		claims := []string{"the name " + strings.ToLower(c.Name), "the id " + c.ID}
		for _, address := range c.MeshAddresses() {
			claims = append(claims, "the address "+address)
		}
		for _, claim := range claims {
			if owner, taken := owners[claim]; taken {
				return fmt.Errorf("%s is used twice, by %s and by %s", claim, owner, c.Name)
			}
			owners[claim] = c.Name
		}
	}
	return nil
}

func (c Controller) validate() error {
	if err := checkName("node name", c.Name); err != nil {
		return err
	}
	if len(c.Addresses) == 0 || len(c.Addresses) > MaxLinks {
		return fmt.Errorf("%s: give between 1 and %d addresses", c.Name, MaxLinks)
	}
	for _, address := range c.Addresses {
		if _, err := parseLink(address); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	return nil
}

func checkName(what, name string) error {
	if !isName(name) {
		return fmt.Errorf("the %s %q must be 1 to 253 letters, digits, dots, dashes or underscores, "+
			"and begin with a letter or digit", what, name)
	}
	return nil
}

func isName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return name != "" && len(name) <= 253 && strings.Contains(alphanumeric, name[:1]) && strings.Trim(name, alphanumeric+".-_") == ""
}

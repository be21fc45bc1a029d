package view

import (
	"cmp"
	"context"
	"strings"

	"systole/internal/api"
	"systole/internal/settings"
	"systole/ops"
	"systole/scheduler"
)

// Membership is the controllers, as one of them sees them.
type Membership struct {
	Cluster     string       `json:"cluster"`
	From        string       `json:"seen_from"`
	Elected     string       `json:"elected"`
	FirstShot   string       `json:"first_shot,omitempty"`
	Protocol    int          `json:"protocol"`
	Keys        []string     `json:"keys"`
	Controllers []Controller `json:"controllers"`
	Problems    []string     `json:"problems"`
}

// Controller is one controller's place in the cluster.
type Controller struct {
	Name      string   `json:"name"`
	ID        string   `json:"id"`
	Online    bool     `json:"online"`
	Votes     bool     `json:"votes"`
	Witness   bool     `json:"witness"`
	Protocol  int      `json:"protocol"`
	Addresses []string `json:"addresses"`
	Links     []Link   `json:"links"`
}

// Link is one way to a controller: to an Address, or Via another.
type Link struct {
	Address string `json:"address,omitempty"`
	Via     string `json:"via,omitempty"`
	Up      bool   `json:"up"`
	Error   string `json:"error,omitempty"`
}

// ReadMembership asks the nearest controller, which answers with or without quorum.
func ReadMembership(ctx context.Context, c *ops.Cluster) (Membership, error) {
	m, err := api.ShowMembership.Call(ctx, c, api.None{})
	if err != nil {
		return Membership{}, err
	}
	report := Membership{m.Cluster, m.Self, m.Elected, m.FirstShot, m.Protocol, m.Keys, nil, append([]string{}, m.Problems...)}
	for _, c := range m.Controllers {
		row := Controller{c.Name, c.ID, c.Online, c.Votes, c.Witness, c.Protocol, c.Addresses, []Link{}}
		for _, link := range c.Links {
			row.Links = append(row.Links, Link(link))
		}
		report.Controllers = append(report.Controllers, row)
	}
	return report, nil
}

// Remote is a remote or guest node, and the way to it.
type Remote struct {
	Name    string `json:"name"`
	Online  bool   `json:"online"`
	Address string `json:"address"`
	Port    string `json:"port"`
	// Guest is the resource that holds the node, and Host the controller that connects to it.
	Guest string `json:"guest_of,omitempty"`
	Host  string `json:"connected_by,omitempty"`
}

// Remotes lists the remote and guest nodes.
func Remotes(state *scheduler.State) []Remote {
	rows := []Remote{}
	for _, node := range state.Nodes {
		connection := state.Resource(node.Name)
		if node.Kind == scheduler.Controller || connection == nil {
			continue
		}
		params := state.Params(connection, node.Host)
		rows = append(rows, Remote{
			Name:   node.Name,
			Online: node.Online,
			Guest:  node.Container,
			Host:   strings.Join(connection.Nodes, ","),
			Address: cmp.Or(
				params.Get("addr"),
				params.Get("server"),
				node.Name,
			),
			Port: cmp.Or(params.Get("port"), settings.DefaultRemotePort),
		})
	}
	return rows
}

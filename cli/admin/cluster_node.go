package admin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/internal/paths"
)

const nodeOperand = "NODE=ADDRESS[:PORT][,ADDRESS...]"

func (a *app) clusterNodeCommand() *cobra.Command {
	return group("node", "Add, remove and replace controllers, and change their links",
		`systole cluster node add n4=192.0.2.4
systole cluster node set n1=192.0.2.1,198.51.100.1`,
		a.clusterNodeAdd(), a.clusterNodeRemove(), a.clusterNodeReplace(), a.clusterNodeSet())
}

// reseating makes cmd a command that changes the controllers. Describe words the
// change twice: as a deed for a dry run, and as the message once it is made.
func (a *app) reseating(cmd *cobra.Command, describe func(args []string) (change api.ControllerChange, deed, message string)) *cobra.Command {
	dryRun := addCheckFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		change, deed, message := describe(args)
		if *dryRun {
			_, err := api.CheckControllers.Call(cmd.Context(), a.cluster(), change)
			return a.would(cmd.Context(), err, deed)
		}
		if _, err := api.ChangeControllers.Call(cmd.Context(), a.cluster(), change); err != nil {
			return err
		}
		if change.Add != "" {
			message += fmt.Sprintf(". Copy %s from this node to it, and there run: systemctl enable --now systole", paths.FromEnvironment().Settings())
		}
		return a.conclude(cmd.Context(), nil, outcome{message: message}, 0)
	}
	return cmd
}

func nodeName(operand string) string {
	name, _, _ := strings.Cut(operand, "=")
	return name
}

func (a *app) clusterNodeAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add " + nodeOperand, Short: "Add a controller; it votes once it has caught up", Args: cobra.ExactArgs(1),
		Example: "systole cluster node add n4=192.0.2.4\nsystole cluster node add w=w.example.com --witness",
	}
	witness := cmd.Flags().Bool("witness", false, "the node only votes, and runs nothing")
	return a.reseating(cmd, func(args []string) (api.ControllerChange, string, string) {
		return api.ControllerChange{Add: args[0], Witness: *witness}, "add " + nodeName(args[0]), "Added " + nodeName(args[0])
	})
}

func (a *app) clusterNodeRemove() *cobra.Command {
	return a.reseating(&cobra.Command{
		Use: "remove NODE", Aliases: []string{"delete"}, Args: cobra.ExactArgs(1),
		Short:   "Remove a controller that has left or has been fenced",
		Example: "ssh n4 systemctl disable --now systole\nsystole cluster node remove n4",
	}, func(args []string) (api.ControllerChange, string, string) {
		return api.ControllerChange{Remove: args[0]}, "remove " + args[0],
			"Removed " + args[0] + ". It still holds the key; unless you wipe it, run: systole cluster key rotate"
	})
}

func (a *app) clusterNodeReplace() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replace OLD " + nodeOperand, Args: cobra.ExactArgs(2),
		Short: "Put a new controller in the place of one that has left or has been fenced",
		Long: `Put a new controller in the place of one that has left or has been fenced.

A machine that is reinstalled under the same name and address needs no command:
copy /etc/systole to it, and start its agent.`,
		Example: "systole cluster node replace n3 n4=192.0.2.4",
	}
	witness := cmd.Flags().Bool("witness", false, "the new node only votes, and runs nothing")
	return a.reseating(cmd, func(args []string) (api.ControllerChange, string, string) {
		nodes := args[0] + " with " + nodeName(args[1])
		return api.ControllerChange{Remove: args[0], Add: args[1], Witness: *witness}, "replace " + nodes, "Replaced " + nodes
	})
}

func (a *app) clusterNodeSet() *cobra.Command {
	return a.reseating(&cobra.Command{
		Use: "set " + nodeOperand, Short: "Set a controller's addresses, one for each network link", Args: cobra.ExactArgs(1),
		Example: "systole cluster node set n1=192.0.2.1,198.51.100.1",
	}, func(args []string) (api.ControllerChange, string, string) {
		what := "the addresses of " + nodeName(args[0])
		return api.ControllerChange{Readdress: args[0]}, "set " + what, "Set " + what
	})
}

type membershipReport struct {
	Cluster     string          `json:"cluster"`
	From        string          `json:"seen_from"`
	Elected     string          `json:"elected"`
	FirstShot   string          `json:"first_shot,omitempty"`
	Protocol    int             `json:"protocol"`
	Keys        []string        `json:"keys"`
	Controllers []controllerRow `json:"controllers"`
	Problems    []string        `json:"problems"`
}

type controllerRow struct {
	Name      string    `json:"name"`
	ID        string    `json:"id"`
	Online    bool      `json:"online"`
	Votes     bool      `json:"votes"`
	Witness   bool      `json:"witness"`
	Protocol  int       `json:"protocol"`
	Addresses []string  `json:"addresses"`
	Links     []linkRow `json:"links"`
}

type linkRow struct {
	Address string `json:"address,omitempty"`
	Via     string `json:"via,omitempty"`
	Up      bool   `json:"up"`
	Error   string `json:"error,omitempty"`
}

func (a *app) clusterShow() *cobra.Command {
	return &cobra.Command{
		Use: "show", Aliases: []string{"status"}, Args: cobra.NoArgs,
		Short: "Show the controllers, their votes, and this node's links to them", Example: "systole cluster show",
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := api.ShowMembership.Call(cmd.Context(), a.cluster(), api.None{})
			if err != nil {
				return err
			}
			report := membershipReport{m.Cluster, m.Self, m.Elected, m.FirstShot, m.Protocol, m.Keys, nil, append([]string{}, m.Problems...)}
			for _, c := range m.Controllers {
				row := controllerRow{c.Name, c.ID, c.Online, c.Votes, c.Witness, c.Protocol, c.Addresses, []linkRow{}}
				for _, link := range c.Links {
					row.Links = append(row.Links, linkRow(link))
				}
				report.Controllers = append(report.Controllers, row)
			}
			return a.show(report, report.print)
		},
	}
}

func (r membershipReport) print(p *printer) {
	for _, problem := range r.Problems {
		p.line("%s %s", p.bad("problem:"), problem)
	}
	p.line("Cluster %s, as %s sees it: protocol %d, key %s", p.bold(r.Cluster), r.From, r.Protocol, strings.Join(r.Keys, ", also accepts "))
	rows := [][]string{p.heading("NODE", "ID", "STATE", "PART", "LINKS")}
	for _, c := range r.Controllers {
		state := p.bad("offline")
		if c.Online {
			state = p.good("online")
		}
		rows = append(rows, []string{c.Name, c.ID, state, r.part(c), cmp.Or(c.describeLinks(p), strings.Join(c.Addresses, ", "))})
	}
	p.table("", rows)
}

func (r membershipReport) part(c controllerRow) string {
	parts := []string{"no vote"}
	if c.Votes {
		parts[0] = "voter"
	}
	if c.Witness {
		parts = append(parts, "witness")
	}
	if c.Name == r.Elected {
		parts = append(parts, "elected")
	}
	if c.Name == r.FirstShot {
		parts = append(parts, "first shot")
	}
	return strings.Join(parts, ", ")
}

func (c controllerRow) describeLinks(p *printer) string {
	var links []string
	for _, link := range c.Links {
		switch {
		case link.Via != "":
			links = append(links, p.caution("through "+link.Via))
		case link.Up:
			links = append(links, link.Address+" "+p.good("up"))
		default:
			links = append(links, fmt.Sprintf("%s %s (%s)", link.Address, p.bad("down"), cmp.Or(link.Error, "not tried yet")))
		}
	}
	return strings.Join(links, ", ")
}

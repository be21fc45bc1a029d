package admin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/phrase"
	"systole/ops/view"
)

func (a *app) clusterShow() *cobra.Command {
	return &cobra.Command{
		Use: "show", Aliases: []string{"status"}, Args: cobra.NoArgs,
		Short: "Show the controllers, their votes, and this node's links to them", Example: "systole cluster show",
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := view.ReadMembership(cmd.Context(), a.cluster())
			if err != nil {
				return err
			}
			return a.show(report, func(p *printer) { p.membership(report) })
		},
	}
}

func (p *printer) membership(r view.Membership) {
	for _, problem := range r.Problems {
		p.line("%s %s", p.bad("problem:"), problem)
	}
	p.line("Cluster %s, as %s sees it: protocol %d, key %s", p.bold(r.Cluster), r.From,
		r.Protocol, strings.Join(r.Keys, ", also accepts "))
	rows := [][]string{p.heading("NODE", "ID", "STATE", "PART", "LINKS")}
	for _, c := range r.Controllers {
		rows = append(rows,
			[]string{c.Name, c.ID, p.presence(c.Online), controllerPart(r, c), cmp.Or(p.links(c), strings.Join(c.Addresses, ", "))})
	}
	p.table("", rows)
}

func controllerPart(r view.Membership, c view.Controller) string {
	parts := []string{phrase.Either(c.Votes, "voter", "no vote")}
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

func (p *printer) links(c view.Controller) string {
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

func (p *printer) presence(online bool) string {
	return phrase.Either(online, p.good("online"), p.bad("offline"))
}

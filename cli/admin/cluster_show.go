package admin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/internal/phrase"
)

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
		rows = append(rows, []string{c.Name, c.ID, p.presence(c.Online), r.part(c), cmp.Or(c.describeLinks(p), strings.Join(c.Addresses, ", "))})
	}
	p.table("", rows)
}

func (r membershipReport) part(c controllerRow) string {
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

func (p *printer) presence(online bool) string {
	return phrase.Either(online, p.good("online"), p.bad("offline"))
}

package admin

import (
	"github.com/spf13/cobra"

	"systole/internal/paths"
	"systole/internal/settings"
)

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Set up the cluster, and change its controllers",
		"systole cluster setup web n1=192.0.2.1 n2=192.0.2.2 n3=192.0.2.3",
		a.clusterSetup())
}

func (a *app) clusterSetup() *cobra.Command {
	return &cobra.Command{
		Use: "setup NAME NODE=ADDRESS...", Short: "Write a new cluster's settings and key", Args: cobra.MinimumNArgs(2),
		Example: "systole cluster setup web n1=192.0.2.1 n2=192.0.2.2 n3=192.0.2.3",
		RunE: func(_ *cobra.Command, args []string) error {
			root := paths.FromEnvironment()
			if err := settings.Setup(root, args[0], args[1:]); err != nil {
				return err
			}
			return a.show(struct {
				Folder string `json:"folder"`
			}{root.Settings()}, func(p *printer) {
				p.line("Wrote %s. Copy that folder to each controller, and start systole on all of them.", root.Settings())
			})
		},
	}
}

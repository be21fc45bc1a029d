package admin

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/internal/api"
	"systole/internal/host"
	"systole/internal/paths"
	"systole/internal/settings"
)

func (a *app) clusterCommand() *cobra.Command {
	return group("cluster", "Form the cluster, stop and start it, and change its controllers",
		`systole cluster init shop
systole cluster token
systole cluster roll --reboot`,
		a.clusterInit(), a.clusterToken(), a.clusterJoin(), a.clusterShow(), a.clusterStop(), a.clusterStart(), a.clusterRoll(),
		a.clusterLeave(), a.clusterDestroy(), a.clusterSetup(), a.clusterNodeCommand(), a.clusterKeyCommand(),
		a.clusterBackup(), a.clusterRestore(), a.clusterForce(), a.clusterRejoin())
}

func (a *app) clusterSetup() *cobra.Command {
	cmd := &cobra.Command{
		Use: "setup NAME " + nodeOperand + "...", Args: cobra.MinimumNArgs(2),
		Short: "Write a new cluster's settings and key",
		Long: `Write a new cluster's settings and key to /etc/systole. Copy that folder to each
controller and start the agents: the cluster forms once all have started. This suits
images and automation; by hand, "systole cluster init" is easier.

NODE is the machine's host name. Each address is one network link: an IPv4 or IPv6
address, or a host name. The port, ` + fmt.Sprint(settings.DefaultPort) + ` by default, must be open for TCP and UDP.`,
		Example: `systole cluster setup shop n1=192.0.2.1 n2=192.0.2.2 n3=192.0.2.3
systole cluster setup shop n1=192.0.2.1,2001:db8::1 n2=192.0.2.2,2001:db8::2
systole cluster setup shop n1=n1.example.com n2=n2.example.com w=w.example.com --witness w`,
	}
	witnesses := cmd.Flags().StringSlice("witness", nil, "`NODE` only votes, and runs nothing")
	force := cmd.Flags().Bool("force", false, "write them although this machine's name or address does not fit")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cluster, err := newSettings(args[0], args[1:], *witnesses)
		if err != nil {
			return api.Errorf(api.CodeInvalid, "%v", err)
		}
		root := paths.FromEnvironment()
		hostname, _ := os.Hostname()
		// Settings that are written under another root, or on a machine that is
		// not one of the nodes, are meant to be copied elsewhere.
		if misfit := host.CheckPlace(cluster, hostname, host.Addresses()); misfit != nil && root == "/" && !*force {
			if !errors.Is(misfit, host.ErrStranger) {
				return api.Errorf(api.CodeInvalid, "%v\n(--force overrides this)", misfit)
			}
			a.warn("%v; no agent can run here with these settings", misfit)
		}
		if err := cluster.Create(root); err != nil {
			return err
		}
		return a.show(struct {
			Folder string `json:"folder"`
		}{root.Settings()}, func(p *printer) {
			p.line("Wrote %s. Copy that folder to each of %s, and there run: systemctl enable --now systole",
				root.Settings(), strings.Join(settings.Names(cluster.Controllers), ", "))
		})
	}
	return cmd
}

func newSettings(name string, nodes, witnesses []string) (*settings.Settings, error) {
	cluster, err := settings.New(name, nodes)
	if err != nil {
		return nil, err
	}
	for _, witness := range witnesses {
		at := slices.Index(settings.Names(cluster.Controllers), witness)
		if at < 0 {
			return nil, fmt.Errorf("the witness %s is not among the nodes; add %[1]s=ADDRESS", witness)
		}
		cluster.Controllers[at].Witness = true
	}
	return cluster, cluster.Validate()
}

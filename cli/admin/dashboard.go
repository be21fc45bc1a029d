package admin

import (
	"github.com/spf13/cobra"

	"systole/ops/access"
	"systole/web"
)

func (a *app) dashboardCommand() *cobra.Command {
	cmd := verb("dashboard", "Serve the console, to watch and steer the cluster in a browser, on loopback", cobra.NoArgs,
		"systole dashboard", "ssh -t -L 5480:127.0.0.1:5480 n1 sudo systole dashboard --port 5480")
	cmd.Long = `Serves the console and the HTTP API on 127.0.0.1 until Ctrl-C, and prints its address with
a new token. Whoever has that address may do all that you may, unless --read-only is given.
To have the cluster serve them itself, see systole token --help.`
	port := cmd.Flags().Uint16("port", 0, "listen on `PORT` of 127.0.0.1, not on any free one")
	readOnly := cmd.Flags().Bool("read-only", false, "allow no change, and show no secret")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		role := access.Admin
		if *readOnly {
			role = access.Viewer
		}
		return web.ServeLoopback(cmd.Context(), a.cluster(), *port, role, func(url string) error {
			return a.show(map[string]string{"url": url}, func(p *printer) { p.line("Open %s\nCtrl-C ends it.", url) })
		})
	}
	return cmd
}

package admin

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"systole/cli/dashboard"
	"systole/internal/api"
)

func (a *app) dashboardCommand() *cobra.Command {
	cmd := verb("dashboard", "Serve a live, read-only page of the cluster on loopback", cobra.NoArgs,
		"systole dashboard", "ssh -t -L 5480:127.0.0.1:5480 n1 sudo systole dashboard --port 5480")
	port := cmd.Flags().Uint16("port", 0, "listen on `PORT` of 127.0.0.1, not on any free one")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, c, token := cmd.Context(), a.cluster(), rand.Text()
		if _, err := api.Events.Call(ctx, c, api.EventsRequest{}); err != nil {
			return err
		}
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
		if err != nil {
			return err
		}
		server := &http.Server{Handler: dashboard.Handler(c, token), ReadHeaderTimeout: 10 * time.Second}
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		url := "http://" + listener.Addr().String() + "/#" + token
		if err := a.show(map[string]string{"url": url}, func(p *printer) { p.line("Open %s\nCtrl-C ends it.", url) }); err != nil {
			return err
		}
		if err := server.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	}
	return cmd
}

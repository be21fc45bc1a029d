package admin

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"systole/executor/fence/sbd"
	"systole/ops/fencing"
	"systole/ops/view"
)

func (a *app) fenceDiskCommand() *cobra.Command {
	setup := verb("setup DISK...", "Fence through one to three shared disks", cobra.RangeArgs(1, sbd.MaxDisks),
		"systole fence disk setup /dev/disk/by-id/wwn-0x6001405a1b2c3d4e")
	setup.Long = `Formats the disks as sbd does, adds their fence device, and waits until each node
watches them with an armed watchdog. Each node must see them under these paths.
A disk that sbd has formatted is used as it is. One that holds anything else is refused.`
	id := setup.Flags().String("id", "disks", "the `ID` of the fence device")
	patience := waitFlag(20 * time.Second)
	setup.Flags().Var(&patience, "timeout", "wait at most `TIMEOUT` for the nodes")
	setup.RunE = func(cmd *cobra.Command, disks []string) error {
		if err := fencing.SetUpDisks(cmd.Context(), a.cluster(), *id, disks); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(patience))
		defer cancel()
		bar := a.newProgress()
		bar.show("each node arms its watchdog")
		err := fencing.AwaitGuards(ctx, a.cluster())
		bar.clear()
		if err != nil {
			return err
		}
		return a.say("Each node watches " + count(len(disks), "shared disk") + "; prove it with: systole fence test NODE")
	}
	return a.viewing(group("disk", "Show the shared disks through which nodes are fenced", "systole fence disk\n"+setup.Example,
		setup), a.showDisks)
}

func (a *app) showDisks(cluster *view.Cluster, _ []string) error {
	disks, err := fencing.ReadDisks(cluster)
	if err != nil {
		return err
	}
	return a.show(disks, func(p *printer) {
		if len(disks) == 0 {
			p.line("No shared disk is set up.")
		}
		for _, disk := range disks {
			if disk.Error != "" {
				p.line("%s: %s", p.bad("failed"), disk.Error)
				continue
			}
			p.line("%s: id %s, watchdog timeout %ds", p.bold(disk.Path), disk.ID, disk.Watchdog)
			var rows [][]string
			for _, slot := range disk.Slots {
				rows = append(rows, []string{slot.Node, slot.Message, slot.From})
			}
			p.table("  ", rows)
		}
	})
}

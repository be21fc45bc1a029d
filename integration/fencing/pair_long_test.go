//go:build long

package fencing

import (
	"strings"
	"testing"
	"time"
)

func TestBoardsThatReturnBeforeTheLinkDoesGetOneCommand(t *testing.T) {
	l, serving, idle := pairLab(t)
	slowBoards(t, l, 2*time.Second)
	idle.WriteFile("/mnt/dark", "", 0o644)
	idle.Unplug()
	time.Sleep(16 * time.Second) // past the turn of each
	serving.Run("rm", "/mnt/dark")
	idle.AwaitOff()
	l.Settle()
	expectCommands(t, l, idle.Name)
}

func TestADrillShortensThePairsDelay(t *testing.T) {
	l, serving, idle := pairLab(t)
	drill := serving.Spawn("drill", "systole", "fence", "test", idle.Name, "--yes")
	idle.AwaitOff()
	idle.Reboot()
	if code := drill.Wait(); code != 0 {
		t.Fatalf("the drill ended with %d:\n%s", code, serving.Log("drill"))
	}
	l.Settle()
	awaitFirstShot(t, l, serving)
	serving.Freeze()
	l.AwaitOwner("web", serving)
	// The silence is the node's own count, so a busy machine adds little to it.
	history := l.State().Cluster.Fences
	silence, err := time.ParseDuration(strings.TrimPrefix(history[len(history)-1].Reason, "silent for "))
	if err != nil || silence < 6*time.Second || silence >= 13*time.Second {
		t.Errorf("it fired after %s (%v)", silence, err)
	}
}

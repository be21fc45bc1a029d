package store

import (
	"archive/zip"
	"bytes"
	"os"
	"testing"
)

// withVersion1 returns a cluster of one whose store was written by commit 8c00b78, and whose agent was then
// killed. It has 16 revisions, a ticket from before its snapshot and one from after.
func withVersion1(t *testing.T) (*cluster, *node) {
	c := newCluster(t, 1)
	archive, err := zip.OpenReader("testdata/version1.zip")
	c.must(err)
	defer archive.Close()
	c.must(os.CopyFS(c.nodes[0].root.State(storeFolder), archive))
	return c, c.nodes[0]
}

func TestAStoreOfVersion1OpensWhole(t *testing.T) {
	t.Parallel()
	c, n := withVersion1(t)
	for range 2 {
		c.start(n)
		state := n.View().State
		if !n.has("east") || !n.has("west") || len(state.Revisions) != 16 ||
			!bytes.Contains(state.Config().Config, []byte(`value="4s"`)) {
			t.Fatalf("%d tickets and %d revisions; %v", len(state.Tickets), len(state.Revisions), n.View().Problems)
		}
		c.commit(n, ticket("new"))
		n.stop()
	}
}

func TestADamagedStoreOfVersion1IsSetAsideAsItIs(t *testing.T) {
	t.Parallel()
	c, n := withVersion1(t)
	database, err := os.ReadFile(n.files()[0])
	c.must(err)
	database = bytes.ReplaceAll(database, []byte("west"), []byte("wEst"))
	c.must(os.WriteFile(n.files()[0], database, 0o600))
	c.start(n)
	c.awaitProblem(n, "the store is damaged")
	if aside, err := os.ReadFile(n.root.State(asideFolder, "log.db")); err != nil || !bytes.Equal(aside, database) {
		t.Errorf("it was not kept: %v", err)
	}
}

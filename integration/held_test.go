package integration

import (
	"strings"
	"testing"

	"systole/integration/lab"
	"systole/internal/testenv"
)

func TestStatusAndExplainSayWhatHoldsAnActionBack(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, 1)
	setOptions(t, l, "batch-limit", "1")
	l.Create(lab.Journalled("slow", "takes", "100"))
	l.AwaitActive("slow", "n1")
	l.Create(lab.Journalled("web"))
	const reason = "probe of web on n1 is held back: the cluster is running as many actions as batch-limit allows"
	for _, command := range [][]string{{"systole", "status"}, {"systole", "explain", "web"}} {
		testenv.Eventually(t, command[1]+" gives the reason", func() bool {
			return strings.Contains(strings.Join(strings.Fields(l.Nodes[0].Try(command...).Stdout), " "), reason)
		})
	}
}

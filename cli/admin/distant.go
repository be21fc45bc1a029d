package admin

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/executor/agents"
	"systole/ops/distant"
)

// The variables that give the address of a distant cluster and its token.
// The token has no flag, since other users can read a command line.
const (
	clusterVariable = "SYSTOLE_CLUSTER"
	tokenVariable   = "SYSTOLE_TOKEN"
)

// distantFlags say how to reach a cluster from another machine.
type distantFlags struct {
	addresses, tokenFile string
	// client is nil unless the command works on such a cluster.
	client *distant.Client
}

func (a *app) addDistantFlags(root *cobra.Command) {
	root.PersistentFlags().StringVar(&a.distant.addresses, "cluster", "",
		"work on the cluster at `URL`, or at any of several with commas; "+clusterVariable+" does the same")
	root.PersistentFlags().
		StringVar(&a.distant.tokenFile, "token-file", "", "read the token for --cluster from `FILE`, not from "+tokenVariable)
}

// connect prepares to reach the distant cluster, if one is named.
func (a *app) connect(cmd *cobra.Command) error {
	addresses := cmp.Or(a.distant.addresses, os.Getenv(clusterVariable))
	switch {
	case a.file != "" && a.distant.addresses != "":
		return usagef("give either --file or --cluster")
	case addresses == "" || a.file != "" || needsNoCluster(cmd):
		return nil
	case actsOnThisMachine(cmd):
		return usagef(
			"%s acts on the machine that it runs on, so it takes neither --cluster nor %s",
			cmd.CommandPath(),
			clusterVariable,
		)
	}
	token := os.Getenv(tokenVariable)
	if a.distant.tokenFile != "" {
		content, err := a.readInput(a.distant.tokenFile, maxSecret)
		if err != nil {
			return err
		}
		token = string(content)
	}
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if token == "" || strings.ContainsAny(token, " \t\r\n") {
		return usagef(
			"--cluster needs one token, in %s or in --token-file; on a node, make one with: systole token create NAME",
			tokenVariable,
		)
	}
	client, err := distant.Open(addresses, token)
	if err != nil {
		return usagef("--cluster: %v", err)
	}
	a.distant.client = client
	agents.UseCatalog(client)
	return nil
}

// nounAndVerb returns the first two words of a command, after the program's name.
func nounAndVerb(cmd *cobra.Command) (noun, verb string) {
	words := strings.Fields(cmd.CommandPath())
	return optional(words, 1), optional(words, 2)
}

func needsNoCluster(cmd *cobra.Command) bool {
	noun, verb := nounAndVerb(cmd)
	return slices.Contains([]string{"agent", "manual", "demo"}, noun) || noun == "stack" && verb == "render"
}

// actsOnThisMachine reports whether a command changes the machine that it runs on. Every verb of
// "cluster" counts as such unless it is known not to, since those verbs can wipe a node.
func actsOnThisMachine(cmd *cobra.Command) bool {
	noun, verb := nounAndVerb(cmd)
	switch noun {
	case "cluster":
		return !slices.Contains([]string{"", "show", "node", "key", "backup", "token", "stop", "start"}, verb)
	case "remote":
		return verb == "join"
	case "fence":
		return verb == "disk"
	}
	return noun == "migrate" || noun == "compat" || cmd.Flags().Changed("agent-validation")
}

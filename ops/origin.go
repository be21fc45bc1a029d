package ops

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"

	"systole/internal/api"
)

// ReasonVariable gives the reason for a change through a tool that has no --reason, such as pcs.
const ReasonVariable = "SYSTOLE_REASON"

// fromThisProcess returns a transport that adds the user of this process to each call, unless the call's context names a token.
func fromThisProcess(agent api.Transport) api.Transport {
	return api.TransportFunc(func(ctx context.Context, call api.Call) ([]byte, error) {
		if given := call.Origin; given.Token == "" {
			call.Origin = processOrigin()
			call.Origin.Reason = cmp.Or(given.Reason, call.Origin.Reason)
			call.Origin.Program = cmp.Or(given.Program, call.Origin.Program)
			call.Origin.Address = given.Address
		}
		return agent.RoundTrip(ctx, call)
	})
}

var processOrigin = sync.OnceValue(func() api.Origin {
	origin := api.Origin{Program: filepath.Base(os.Args[0]), Resource: os.Getenv("OCF_RESOURCE_INSTANCE")}
	if origin.Resource == "" {
		origin.Reason = os.Getenv(ReasonVariable)
		origin.Person = cmp.Or(loginName(), os.Getenv("SUDO_USER"), os.Getenv("DOAS_USER"))
	}
	return origin
})

// loginName returns the user who logged in to this session, unless that is root or nobody did.
// The kernel keeps it through sudo and su, and through tools that clear the environment.
func loginName() string {
	const unset = "4294967295"
	content, _ := os.ReadFile("/proc/self/loginuid")
	uid := strings.TrimSpace(string(content))
	if uid == "" || uid == "0" || uid == unset {
		return ""
	}
	account, err := user.LookupId(uid)
	if err != nil {
		// The user is probably in a directory service, which a static binary cannot query.
		return cmp.Or(os.Getenv("SUDO_USER"), "uid "+uid)
	}
	return account.Username
}

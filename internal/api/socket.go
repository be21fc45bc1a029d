package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"systole/internal/codec"
)

// ClientGroup is the group whose members may use the cluster, as in Pacemaker.
const ClientGroup = "haclient"

// ListenLocal opens the node's socket. Anyone may connect: peer credentials,
// not file modes, decide what each user may do.
func ListenLocal(path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// ServeLocal answers calls on the socket until the context ends. Each reaches
// the transport with its Caller set from the peer's credentials.
func ServeLocal(ctx context.Context, listener *net.UnixListener, node string, t Transport) {
	var calls sync.WaitGroup
	defer calls.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		calls.Go(func() {
			caller, err := identify(conn)
			if err != nil {
				refuse(conn, err)
				return
			}
			caller.Node = node
			ServeConn(ctx, conn, TransportFunc(func(ctx context.Context, call Call) ([]byte, error) {
				call.Caller = caller
				call.Origin = believable(call)
				return t.RoundTrip(ctx, call)
			}))
		})
	}
}

// refuse answers with an error without reading the request, so that an unauthorised user costs the agent no memory.
func refuse(conn *net.UnixConn, cause error) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_ = codec.Write(conn, answer{Error: &Error{CodeDenied, cause.Error()}})
}

func identify(conn *net.UnixConn) (Caller, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Caller{}, err
	}
	var peer *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(controlErr, err); err != nil {
		return Caller{}, err
	}
	if peer.Uid == 0 || int(peer.Uid) == os.Geteuid() {
		return Caller{Right: RightAdmin, User: "root"}, nil
	}
	return identifyUser(strconv.Itoa(int(peer.Uid)))
}

// identifyUser gives a member of ClientGroup the right of an agent. The
// controller raises or narrows that by the configuration's ACLs.
func identifyUser(uid string) (Caller, error) {
	account, err := user.LookupId(uid)
	if err != nil {
		return Caller{}, fmt.Errorf("permission denied: %w", err)
	}
	ids, err := account.GroupIds()
	if err != nil {
		return Caller{}, fmt.Errorf("permission denied: %w", err)
	}
	caller := Caller{Right: RightAgent, User: account.Username}
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			caller.Groups = append(caller.Groups, group.Name)
		}
	}
	if !slices.Contains(caller.Groups, ClientGroup) {
		return Caller{}, fmt.Errorf("permission denied: %s is neither root nor in the group %s", account.Username, ClientGroup)
	}
	return caller, nil
}

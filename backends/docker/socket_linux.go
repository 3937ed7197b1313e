package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

const (
	// listenWait covers an ordinary start. An exec does the waiting for a slower one.
	listenWait = time.Second
	listenPoll = 2 * time.Millisecond
)

// dialAgent connects to the agent's own socket, through /proc. That takes a
// gateway on the engine's kernel which may inspect the container's processes.
// What it finds there is the worker's to arrange, so it is trusted with nothing.
func dialAgent(ctx context.Context, id string, pid int) (net.Conn, error) {
	runtimeDir, err := openRuntimeDir(id, pid)
	if err != nil {
		return nil, err
	}
	defer runtimeDir.Close()
	ctx, cancel := context.WithTimeout(ctx, listenWait)
	defer cancel()
	for {
		conn, err := dialIn(runtimeDir, strings.TrimPrefix(contract.LinkSocket, contract.RuntimeDir+"/"), pid)
		if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ECONNREFUSED) {
			return conn, err
		}
		select {
		case <-time.After(listenPoll):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func openRuntimeDir(id string, pid int) (*os.File, error) {
	// An open folder of /proc stays with its process, even if the number is used again.
	process, err := os.Open(fmt.Sprintf("/proc/%d", pid))
	if err != nil {
		return nil, err
	}
	defer process.Close()
	cgroups, err := openAt(process, "cgroup", unix.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer cgroups.Close()
	// On another host, or in another PID namespace, the number means something else.
	if text, err := io.ReadAll(cgroups); err != nil || !strings.Contains(string(text), id) {
		return nil, errors.New("the process is not in the container")
	}
	root, err := openAt(process, "root", unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return openAt(root, contract.RuntimeDir[1:], unix.O_PATH, unix.RESOLVE_NO_SYMLINKS)
}

// dialIn connects to a socket in dir, provided that the process pid listens on it.
func dialIn(dir *os.File, name string, pid int) (net.Conn, error) {
	// A link would be followed on the gateway's side of the wall.
	socket, err := openAt(dir, name, unix.O_PATH, unix.RESOLVE_NO_SYMLINKS|unix.RESOLVE_NO_XDEV)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d", socket.Fd())})
	if err != nil {
		return nil, err
	}
	if listenerOf(conn) != pid {
		conn.Close()
		return nil, errors.New("something other than the agent listens on its socket")
	}
	return conn, nil
}

// listenerOf returns the process at the other end, or 0.
func listenerOf(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}

func openAt(dir *os.File, name string, flags, resolve uint64) (*os.File, error) {
	fd, err := unix.Openat2(int(dir.Fd()), name, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: resolve})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

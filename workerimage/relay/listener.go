package relay

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/egress"
)

const (
	// maxConnections is above what Chromium opens to one proxy, WebSockets included.
	maxConnections = 512
	acceptBackoff  = 50 * time.Millisecond

	// Relays keep above the ports that Linux hands out, since a server on the host may have one of those and be forwarded.
	firstRelayPort = 61000
	relayPortCount = 1<<16 - firstRelayPort
)

// listener bounds its connections, and closes them when it is closed.
type listener struct {
	net.Listener
	ctx    context.Context
	cancel context.CancelFunc
	open   atomic.Int32
}

func listen(address string) (*listener, error) {
	inner, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &listener{Listener: inner, ctx: ctx, cancel: cancel}, nil
}

// listenApart takes a free loopback port of those that are for relays.
func listenApart() (l *listener, err error) {
	start := rand.IntN(relayPortCount)
	for i := range relayPortCount {
		if l, err = listen("127.0.0.1:" + strconv.Itoa(firstRelayPort+(start+i)%relayPortCount)); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return l, err
}

// Accept fails only once the listener is closed.
func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil, err
		case err != nil:
			time.Sleep(acceptBackoff) // out of descriptors, for now
		case l.open.Load() >= maxConnections:
			conn.Close()
		default:
			l.open.Add(1)
			return &clientConn{TCPConn: conn.(*net.TCPConn), owner: l, forget: context.AfterFunc(l.ctx, func() { conn.Close() })}, nil
		}
	}
}

func (l *listener) Close() error {
	l.cancel()
	if err := l.Listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (l *listener) serve(handle func(net.Conn)) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

func (l *listener) splice(client, remote net.Conn) {
	defer context.AfterFunc(l.ctx, func() { remote.Close() })()
	egress.Splice(client, remote)
}

type clientConn struct {
	*net.TCPConn
	owner  *listener
	forget func() bool
}

func (c *clientConn) Close() error {
	if c.forget() {
		c.owner.open.Add(-1)
	}
	return c.TCPConn.Close()
}

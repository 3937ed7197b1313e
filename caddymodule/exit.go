package caddymodule

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Caddy's exit waits without end for requests, and so for any client that has
// stopped reading or writing. This file cuts the gateway's own clients off.

// exitGrace is for last words, such as a refusal.
const exitGrace = 2 * time.Second

var exiting, beginExit = context.WithCancel(context.Background())

// connections maps each open net.Conn, of any configuration, to its *connectionUse.
var connections sync.Map

// connectionUse holds the HTTP version in which a connection serves the gateway, or 0.
type connectionUse struct{ atomic.Int32 }

type connectionKey struct{}

func trackConnections(server *caddyhttp.Server) {
	// Another plugin's wrapper may be unfit for a map's key.
	trackable := func(conn net.Conn) bool { return reflect.ValueOf(conn).Comparable() }
	server.RegisterConnContext(func(ctx context.Context, conn net.Conn) context.Context {
		if !trackable(conn) {
			return ctx
		}
		use, _ := connections.LoadOrStore(conn, new(connectionUse)) // a server may have several handlers
		return context.WithValue(ctx, connectionKey{}, use)
	})
	server.RegisterConnState(func(conn net.Conn, state http.ConnState) {
		if !trackable(conn) {
			return
		}
		if state == http.StateClosed || state == http.StateHijacked {
			connections.Delete(conn)
		} else if use, ok := connections.Load(conn); ok && state == http.StateIdle {
			use.(*connectionUse).CompareAndSwap(1, 0) // an idle HTTP/2 connection can still be stuck in a write
		}
	})
}

// cutClientsOff runs until the process ends, since shutdown_delay lets new clients in.
func cutClientsOff() {
	beginExit()
	for range time.Tick(exitGrace) {
		for conn, use := range connections.Range {
			if use.(*connectionUse).Load() != 0 {
				go conn.(net.Conn).Close() // TLS may wait to say goodbye
			}
		}
	}
}

// cutOffAtExit keeps a request's client from holding up the exit. The returned
// function must run before the handler returns.
func cutOffAtExit(w http.ResponseWriter, r *http.Request) (done func()) {
	// Deadlines would not do here: they miss a body that is left unread, and HTTP/2's own writes.
	if use, ok := r.Context().Value(connectionKey{}).(*connectionUse); ok {
		use.Store(int32(r.ProtoMajor))
		return func() {}
	}
	// HTTP/3 and the admin API show no connection.
	finished, ended := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(exiting, func() {
		defer close(ended)
		// Again and again, since Caddy renews the deadlines at each operation.
		for controller := http.NewResponseController(w); ; {
			select {
			case <-finished:
				return
			case <-time.After(exitGrace):
				_, _ = controller.SetReadDeadline(time.Now()), controller.SetWriteDeadline(time.Now())
			}
		}
	})
	return func() {
		if close(finished); !stop() {
			<-ended
		}
	}
}

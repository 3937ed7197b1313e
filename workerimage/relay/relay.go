// Package relay holds the proxies on a worker's loopback through which its browser and shell reach the network.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/egress"
)

const (
	// requestTimeout bounds the wait for a client to say where it wants to go.
	requestTimeout = 10 * time.Second
	// dialTimeout is above egress's own, whose error says more.
	dialTimeout = 30 * time.Second

	maxFailures   = 256
	maxReasonSize = 1024
	failureLife   = time.Minute
)

// DialFunc connects to a destination. A forbidden one gives an *egress.Refusal.
// ctx bounds the setup, not the connection.
type DialFunc func(ctx context.Context, host string, port int) (net.Conn, error)

// DialContext is dial in the shape that net/http wants.
func (dial DialFunc) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	host, digits, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, &egress.Refusal{Rule: "invalid_host", Message: fmt.Sprintf(
			"%.100q is blocked by the network rule invalid_host: write it as host:port", address)}
	}
	return dial(ctx, host, int(port))
}

// relayPorts holds the port of every open relay. One relay must not lead into another, whose rules may differ.
var relayPorts sync.Map // *Relay to int

func isRelayPort(port int) bool {
	for _, open := range relayPorts.Range {
		if open == port {
			return true
		}
	}
	return false
}

// Route dials the worker's own loopback itself, except relays and reserved ports, and hands everything else to outside.
func Route(outside DialFunc, reserved ...int) DialFunc {
	return func(ctx context.Context, host string, port int) (net.Conn, error) {
		addrs := egress.LoopbackAddrs(host)
		if addrs == nil {
			return outside(ctx, host, port)
		}
		if port < 1 || port > 65535 {
			return nil, fmt.Errorf("%d is not a port; use a number from 1 to 65535", port)
		}
		if slices.Contains(reserved, port) || isRelayPort(port) {
			return nil, &egress.Refusal{Rule: "internal_port", Message: fmt.Sprintf(
				"localhost:%d is blocked by the network rule internal_port: the computer itself uses that port; use another", port)}
		}
		var first error
		for _, addr := range addrs {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addr, uint16(port)).String())
			if err == nil {
				return conn, nil
			}
			if first == nil {
				first = err
			}
		}
		return nil, fmt.Errorf("nothing answers on port %d of this computer: %w", port, first)
	}
}

// Relay is a proxy on a loopback port.
type Relay struct {
	listener *listener
	dialFunc DialFunc

	mu       sync.Mutex
	failures []failure // oldest first
}

type failure struct {
	destination, reason string
	at                  time.Time
}

func newRelay(dial DialFunc) (*Relay, error) {
	listener, err := listenApart()
	if err != nil {
		return nil, fmt.Errorf("starting the relay: %w", err)
	}
	r := &Relay{listener: listener, dialFunc: dial}
	relayPorts.Store(r, listener.Addr().(*net.TCPAddr).Port)
	return r, nil
}

// Addr returns the relay's address, as 127.0.0.1:port.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Close ends the relay and every connection through it.
func (r *Relay) Close() error {
	defer relayPorts.Delete(r)
	return r.listener.Close()
}

// Refusal says why the last attempt on this destination was refused or failed, if that was lately.
func (r *Relay) Refusal(host string, port int) string {
	destination := destinationKey(host, port)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.failures {
		if f.destination == destination && time.Since(f.at) < failureLife {
			return f.reason
		}
	}
	return ""
}

func destinationKey(host string, port int) string {
	if canonical := egress.CanonicalHost(host); canonical != "" {
		host = canonical
	}
	return fmt.Sprintf("%.255s %d", host, port)
}

func (r *Relay) dial(ctx context.Context, host string, port int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := r.dialFunc(ctx, host, port)

	destination := destinationKey(host, port)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = slices.DeleteFunc(r.failures, func(f failure) bool { return f.destination == destination })
	if err != nil {
		if len(r.failures) == maxFailures {
			r.failures = slices.Delete(r.failures, 0, 1)
		}
		r.failures = append(r.failures, failure{destination, fmt.Sprintf("%.*s", maxReasonSize, err), time.Now()})
	}
	return conn, err
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*egress.Refusal](err)
	return refused
}

// Forward listens on a loopback port and joins each connection to one from dial.
func Forward(port int, dial func(ctx context.Context) (net.Conn, error)) (io.Closer, error) {
	v4, err := listen(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("forwarding port %d: %w", port, err)
	}
	all := listeners{v4}
	// Some programs take localhost to mean ::1, which not every worker has.
	if v6, err := listen(net.JoinHostPort("::1", strconv.Itoa(port))); err == nil {
		all = append(all, v6)
	}
	for _, l := range all {
		go l.serve(func(client net.Conn) {
			ctx, cancel := context.WithTimeout(l.ctx, dialTimeout)
			remote, err := dial(ctx)
			cancel()
			if err == nil {
				l.splice(client, remote)
			}
		})
	}
	return all, nil
}

type listeners []*listener

func (all listeners) Close() (err error) {
	for _, l := range all {
		err = errors.Join(err, l.Close())
	}
	return err
}

// Package egress decides where a computer may connect, and makes the connection.
package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

const (
	setupTimeout = 10 * time.Second
	// addressTimeout is the patience for each address of a host but the last.
	addressTimeout = time.Second
)

// Dialer connects to what a policy permits. The zero value uses the system's resolver and network.
type Dialer struct {
	Resolve     func(ctx context.Context, name string) ([]netip.Addr, error)
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// OwnAddrs lists the addresses of this host's interfaces.
	OwnAddrs func() ([]netip.Addr, error)

	proxyTLS *tls.Config // nil: the system's roots
}

// route is the way to a permitted destination.
type route struct {
	destination string
	addrs       []netip.Addr
	proxy       *upstream // nil: straight to addrs
}

// Dial resolves host once, judges every address, and dials only those. A
// forbidden destination gives a *Refusal. ctx bounds the setup; the connection
// lasts until it is closed, or until a later policy forbids it.
func (d *Dialer) Dial(ctx context.Context, current CurrentPolicy, host string, port int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	policy, inForce := current()
	way, err := d.judge(ctx, policy, host, port)
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	if way.proxy == nil {
		conn, err = d.dialFirst(ctx, way.destination, way.addrs, port)
	} else {
		conn, err = d.dialThrough(ctx, way.proxy, way.destination)
	}
	if err != nil {
		return nil, err
	}
	// What the name resolves to by then says nothing about this connection.
	pinned := Dialer{OwnAddrs: d.OwnAddrs, Resolve: func(context.Context, string) ([]netip.Addr, error) { return way.addrs, nil }}
	held := &heldConn{Conn: conn, current: current, permits: func(later *contract.EgressPolicy) bool {
		if reflect.DeepEqual(later, policy) {
			return true
		}
		again, err := pinned.judge(context.Background(), later, host, port)
		return err == nil && again.proxy.address() == way.proxy.address()
	}}
	held.recheckAfter(inForce)
	return held, nil
}

func (d *Dialer) judge(ctx context.Context, policy *contract.EgressPolicy, host string, port int) (*route, error) {
	if policy == nil {
		return nil, errNoPolicy
	}
	rules, err := parseRules(*policy)
	if err != nil {
		return nil, err
	}
	target, err := parseHost(host)
	if err != nil || !validPort(port) {
		return nil, ruleInvalid.refuse(fmt.Sprintf("%.100q port %d", host, port))
	}
	destination := net.JoinHostPort(target.String(), strconv.Itoa(port))
	if addrs := target.loopbackAddrs(); addrs != nil {
		if !slices.Contains(rules.hostPorts, port) {
			return nil, ruleOwnHost.refuse(destination)
		}
		return &route{destination, addrs, nil}, nil
	}
	if broken := rules.judgeName(target, port); broken != permitted {
		return nil, broken.refuse(destination)
	}
	addrs, err := d.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	own, err := d.ownAddrs()
	if err != nil {
		return nil, fmt.Errorf("cannot list the host's own addresses, so nothing is dialled: %w", err)
	}
	for _, addr := range addrs {
		if broken := rules.judgeAddr(addr, port, own); broken != permitted {
			return nil, broken.refuse(destination)
		}
	}
	if len(rules.allow) > 0 && !rules.allow.covers(target, addrs, port) {
		return nil, ruleAllowList.refuse(destination)
	}
	if rules.allowPrivate && rules.noProxy.covers(target, addrs, port) {
		return &route{destination, addrs, nil}, nil
	}
	return &route{destination, addrs, rules.proxy}, nil
}

// resolve returns at least one address. Go's resolver shares concurrent lookups of one name.
func (d *Dialer) resolve(ctx context.Context, host hostID) (addrs []netip.Addr, err error) {
	switch {
	case host.addr.IsValid():
		return []netip.Addr{host.addr}, nil
	case d.Resolve != nil:
		addrs, err = d.Resolve(ctx, host.name)
	default:
		addrs, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host.name)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound || err == nil && len(addrs) == 0 {
		return nil, fmt.Errorf("cannot resolve %s: no such host", host)
	}
	if err != nil {
		return nil, &failure{fmt.Sprintf("cannot resolve %s: the name server gave no answer", host), err}
	}
	return unmapped(addrs), nil
}

func (d *Dialer) ownAddrs() ([]netip.Addr, error) {
	if d.OwnAddrs != nil {
		addrs, err := d.OwnAddrs()
		return unmapped(addrs), err
	}
	assigned, err := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, each := range assigned {
		var ip net.IP
		switch each := each.(type) {
		case *net.IPNet:
			ip = each.IP
		case *net.IPAddr:
			ip = each.IP
		}
		if addr, ok := netip.AddrFromSlice(ip); ok {
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs, err
}

func unmapped(addrs []netip.Addr) []netip.Addr {
	plain := make([]netip.Addr, len(addrs))
	for i, addr := range addrs {
		plain[i] = addr.Unmap()
	}
	return plain
}

func (d *Dialer) dialFirst(ctx context.Context, destination string, addrs []netip.Addr, port int) (net.Conn, error) {
	var first error
	for i, addr := range addrs {
		patience := addressTimeout
		if i == len(addrs)-1 {
			patience = setupTimeout
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		conn, err := d.dial(attempt, netip.AddrPortFrom(addr, uint16(port)).String())
		cancel()
		if err == nil {
			return conn, nil
		}
		if first == nil {
			first = err
		}
		if ctx.Err() != nil {
			break
		}
	}
	return nil, failed("cannot connect to "+destination, first)
}

func (d *Dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	if d.DialContext != nil {
		return d.DialContext(ctx, "tcp", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// failure words an error for the agent, without the addresses of name servers, proxies or this host.
type failure struct {
	message string
	cause   error
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.cause }

func failed(what string, cause error) error {
	reason := cause.Error()
	if dns, ok := errors.AsType[*net.DNSError](cause); ok {
		reason = dns.Err
	} else if op, ok := errors.AsType[*net.OpError](cause); ok && op.Err != nil {
		reason = op.Err.Error()
	}
	return &failure{what + ": " + reason, cause}
}

package egress

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// CurrentPolicy returns the policy in force, and a context that ends once it
// would return another. A nil policy permits nothing.
type CurrentPolicy func() (policy *contract.EgressPolicy, inForce context.Context)

var errNoPolicy = errors.New("this computer may no longer connect: its agent was removed, or the gateway is shutting down")

// heldConn closes itself when a policy comes into force that does not permit it.
type heldConn struct {
	net.Conn
	current CurrentPolicy
	permits func(*contract.EgressPolicy) bool

	mu      sync.Mutex
	closed  bool
	unwatch func() bool
}

func (c *heldConn) recheckAfter(inForce context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.unwatch = context.AfterFunc(inForce, func() {
		if policy, inForce := c.current(); c.permits(policy) {
			c.recheckAfter(inForce)
		} else {
			c.Close()
		}
	})
}

func (c *heldConn) Close() error {
	c.mu.Lock()
	c.closed = true
	c.unwatch()
	c.mu.Unlock()
	return c.Conn.Close()
}

func (c *heldConn) CloseWrite() error { return closeWrite(c.Conn) }

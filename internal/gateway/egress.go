package gateway

import (
	"context"
	"errors"
	"net"
	"reflect"

	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/egress"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

// maxConnections leaves part of a link's streams free, so that a shell cannot crowd out the worker's events.
const maxConnections = link.MaxPeerStreams * 3 / 4

var errTooManyConnections = &link.Error{Code: contract.RefusalPrefix + "connections", Message: "this computer has too many open connections; close some"}

// offerEgress lets one worker connect out, as far as its agent's rules allow.
func (g *Gateway) offerEgress(mux *link.Mux, id backends.Identity) {
	slots := make(chan struct{}, maxConnections)
	contract.DialOut.HandleStream(mux, func(ctx context.Context, to contract.Destination) (link.None, func(net.Conn), error) {
		select {
		case slots <- struct{}{}:
		default:
			return link.None{}, nil, errTooManyConnections
		}
		settings := g.Settings()
		outside, err := g.dial(ctx, settings.setup(id.Agent), to)
		if err != nil {
			<-slots
			return link.None{}, nil, err
		}
		return link.None{}, func(worker net.Conn) {
			defer func() { <-slots }()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			go func() {
				g.awaitRefusal(ctx, settings, id.Agent, to)
				_, _ = outside.Close(), worker.Close()
			}()
			egress.Splice(worker, outside)
		}, nil
	})
}

func (g *Gateway) dial(ctx context.Context, setup *fleet.Setup, to contract.Destination) (net.Conn, error) {
	if setup == nil {
		return nil, fleet.ErrUnknownAgent
	}
	conn, err := g.dialer.Dial(ctx, setup.Policy.Egress, to.Host, to.Port)
	if refused, ok := errors.AsType[*egress.Refusal](err); ok {
		g.metrics.refusals.WithLabelValues("egress_" + refused.Rule).Inc()
		return nil, &link.Error{Code: contract.RefusalPrefix + refused.Rule, Message: refused.Message}
	}
	return conn, err
}

// awaitRefusal returns when ctx ends, or a reload no longer allows the destination.
func (g *Gateway) awaitRefusal(ctx context.Context, settings *Settings, agent string, to contract.Destination) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-settings.inForce.Done():
		}
		before := settings.setup(agent).Policy.Egress
		settings = g.Settings()
		setup := settings.setup(agent)
		if setup == nil || g.serving.Err() != nil {
			return
		}
		if !reflect.DeepEqual(before, setup.Policy.Egress) && !g.dialer.Allows(ctx, setup.Policy.Egress, to.Host, to.Port) {
			return
		}
	}
}

package gateway

import (
	"context"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
	"github.com/caddy-computers/caddy-computers/internal/link"
	"github.com/caddy-computers/caddy-computers/internal/shorten"
)

// What one worker may make the gateway log or pass on.
const (
	eventsPerSecond = 200
	eventBurst      = 2000
	maxEventFields  = 16
	maxEventText    = 1000
)

// ask runs an operation in a computer, which it starts if need be.
func ask[Request, Result any](ctx context.Context, g *Gateway, id backends.Identity, op link.Op[Request, Result], request Request) (result Result, err error) {
	err = g.fleet.Use(ctx, id, func(worker *fleet.Worker) error {
		result, err = op.Call(ctx, worker.Link, request)
		return err
	})
	return result, err
}

// askRunning is ask that returns backends.ErrNotRunning rather than start anything.
func askRunning[Request, Result any](ctx context.Context, g *Gateway, id backends.Identity, op link.Op[Request, Result], request Request) (result Result, err error) {
	err = g.fleet.UseRunning(ctx, id, func(worker *fleet.Worker) error {
		result, err = op.Call(ctx, worker.Link, request)
		return err
	})
	return result, err
}

// offerToWorker registers all that a worker can ask of the gateway.
func (g *Gateway) offerToWorker(mux *link.Mux, id backends.Identity) {
	g.offerEgress(mux, id)
	receive := g.eventReceiver(id)
	contract.Notify.Handle(mux, func(_ context.Context, event contract.Event) (link.None, error) {
		receive(event)
		return link.None{}, nil
	})
}

// eventReceiver drops what one worker sends beyond its allowance.
func (g *Gateway) eventReceiver(id backends.Identity) func(contract.Event) {
	allowance := rate.NewLimiter(eventsPerSecond, eventBurst)
	announcements := rate.NewLimiter(announcementsPerSecond, announcementBurst)
	return func(event contract.Event) {
		limiter := allowance
		if isAnnounced(event.Kind) {
			limiter = announcements
		}
		if limiter.Allow() && len(event.Fields) <= maxEventFields {
			g.onEvent(id, event)
		}
	}
}

func (g *Gateway) onEvent(id backends.Identity, event contract.Event) {
	fields := make(map[string]string, len(event.Fields))
	for name, value := range event.Fields {
		fields[shorten.To(name, 64)] = shorten.To(value, maxEventText)
	}
	switch {
	case isAnnounced(event.Kind):
		g.announce(id, event.Kind, fields)
	case event.Kind == contract.EventToolsChanged:
		g.toolWatches.notify(id.Name)
	case event.Kind == contract.EventAudit:
		g.logAudit(id, fields)
	}
}

// logAudit writes one line of the audit log.
func (g *Gateway) logAudit(id backends.Identity, fields map[string]string) {
	g.Settings().Log.Named("audit").Info("event",
		zap.String("computer", id.Name), zap.String("user", id.User), zap.String("agent", id.Agent), zap.Any("event", fields))
}

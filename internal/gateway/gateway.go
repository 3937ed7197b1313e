// Package gateway is the HTTP side of the plugin: it finds out who is calling,
// whether they may, and relays to their worker. It knows nothing of Caddy.
package gateway

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/caddy-computers/caddy-computers/internal/egress"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
)

// Gateway is the live state of one instance. It outlives configurations, so
// that a reload keeps workers, sessions, streams and running calls.
type Gateway struct {
	fleet   *fleet.Fleet
	metrics *metrics
	dialer  egress.Dialer

	current atomic.Pointer[Settings]
	// configured is closed by the first Configure.
	configured chan struct{}
	// serving ends when the gateway begins to shut down.
	serving     context.Context
	stopServing context.CancelFunc
	// stopRetention is nil until there has been a retention.
	stopRetention context.CancelFunc

	sessions    sessionLedger
	signIns     *signInLimiter
	toolWatches toolWatches
	notices     noticeBoard
	appRequests requestCounts
	emits       outbox
	webhooks    outbox
	calls       sync.Map // callKey to context.CancelFunc
	legacySSE   sync.Map // session id to *legacySession
}

// New returns a gateway that touches nothing until it is configured.
func New(instance string) *Gateway {
	g := &Gateway{configured: make(chan struct{}), signIns: newSignInLimiter()}
	g.serving, g.stopServing = context.WithCancel(context.Background())
	g.metrics = newMetrics(g)
	g.fleet = fleet.New(instance, fleet.Hooks{Offer: g.offerToWorker, Started: g.metrics.workerStarted})
	return g
}

// Configure puts settings into force, for new requests and for open ones.
// Calls must not overlap, and settings must not be changed or used again.
func (g *Gateway) Configure(settings *Settings) {
	inForce, supersede := context.WithCancel(g.serving)
	settings.inForce, settings.supersede = inForce, supersede
	settings.recentGrants = &recentGrants{}
	previous := g.current.Swap(settings)
	g.fleet.Configure(&fleet.Config{
		Backend:    settings.Backend,
		Keys:       settings.Keys,
		MaxWorkers: settings.MaxWorkers,
		Log:        settings.Log,
		Setup:      settings.setup,
	})
	if previous == nil {
		close(g.configured)
	} else {
		previous.supersede()
		g.toolWatches.notifyAll()
	}
	if previous == nil || previous.Retention != settings.Retention {
		g.setRetention(settings.Retention)
	}
}

// Settings returns the settings in force, or nil before the first Configure.
func (g *Gateway) Settings() *Settings { return g.current.Load() }

// EndStreams ends every stream and running call, so that none holds up an exit.
func (g *Gateway) EndStreams() { g.stopServing() }

// Close ends the gateway, and the workers that cannot outlive it.
func (g *Gateway) Close() {
	g.stopServing()
	g.fleet.Close()
}

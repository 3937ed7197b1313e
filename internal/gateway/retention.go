package gateway

import (
	"context"
	"time"

	"go.uber.org/zap"
)

const retentionInterval = time.Hour

// enforceRetention deletes long-unused computers until ctx ends. It waits
// first, which leaves a moment to mend a mistyped retention.
func (g *Gateway) enforceRetention(ctx context.Context, retention time.Duration) {
	for ticker := time.Tick(min(retentionInterval, max(retention/4, time.Second))); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker:
		}
		deleted, err := g.fleet.DeleteUnused(ctx, time.Now().Add(-retention))
		for _, id := range deleted {
			g.logAudit(id, map[string]string{"action": "delete", "source": "retention", "outcome": "success"})
		}
		if err != nil && ctx.Err() == nil {
			g.Settings().Log.Warn("retention could not remove a computer", zap.Error(err))
		}
	}
}

// setRetention is only for a changed value: if each reload began the wait anew,
// a gateway that is reloaded often would never delete anything.
func (g *Gateway) setRetention(retention time.Duration) {
	if g.stopRetention != nil {
		g.stopRetention()
	}
	if retention > 0 {
		var ctx context.Context
		ctx, g.stopRetention = context.WithCancel(g.serving)
		go g.enforceRetention(ctx, retention)
	}
}

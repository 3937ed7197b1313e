package gateway

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-computers/caddy-computers/backends"
)

func TestRetentionKeepsItsScheduleAcrossReloadsAndEndsWithItsOption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		g := newTestGateway(t, func(b *scriptedBackend, _ *Settings) {
			b.computers = []backends.Computer{
				{Identity: backends.Identity{Name: "old"}, LastUsed: time.Now().Add(-2 * day)},
				{Identity: backends.Identity{Name: "recent"}, LastUsed: time.Now()},
				{Identity: backends.Identity{Name: "undated"}},
				{Identity: backends.Identity{Name: "running"}, LastUsed: time.Now().Add(-2 * day), Running: true},
			}
		})
		for range 2 {
			g.reload(func(s *Settings) { s.Retention = day })
			time.Sleep(retentionInterval * 2 / 3)
		}
		g.reload(func(*Settings) {})
		time.Sleep(2 * day)
		if synctest.Wait(); !slices.Equal(g.backend.deleted, []string{"old"}) {
			t.Errorf("deleted %q", g.backend.deleted)
		}
	})
}

package gateway

import (
	"testing"

	"github.com/caddy-computers/caddy-computers/backends"
)

func TestAnEmptySelectionDeletesNothing(t *testing.T) {
	g := newTestGateway(t, func(b *scriptedBackend, _ *Settings) { b.computers = make([]backends.Computer, 1) })
	if _, err := g.Delete(t.Context(), Selection{}); err == nil || g.backend.deleted != nil {
		t.Errorf("deleted %q: %v", g.backend.deleted, err)
	}
}

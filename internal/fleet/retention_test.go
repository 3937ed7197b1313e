package fleet

import (
	"context"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/backends"
)

// returningUser is a backend whose one computer starts just after it was first listed.
type returningUser struct {
	backends.Backend
	listed bool
}

func (b *returningUser) List(context.Context, string) ([]backends.Computer, error) {
	computer := backends.Computer{Running: b.listed, LastUsed: time.Unix(1, 0)}
	b.listed = true
	return []backends.Computer{computer}, nil
}

func (*returningUser) Delete(context.Context, string) error { return nil }

func TestRetentionSparesAComputerWhoseUserHasJustComeBack(t *testing.T) {
	f := New("test", Hooks{})
	f.config.Store(&Config{Backend: &returningUser{}})
	if deleted, err := f.DeleteUnused(t.Context(), time.Now()); deleted != nil || err != nil {
		t.Fatal(deleted, err)
	}
}

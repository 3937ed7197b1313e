package link

import (
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/libp2p/go-yamux/v5"
)

// A stream's window is what a stalled reader can make us hold. It starts small,
// and yamux doubles it while the reader outruns the round trip.
const (
	firstWindow = 256 << 10
	// maxWindow must be reached by doubling: yamux loses credit at a smaller step, and can stall.
	maxWindow = firstWindow << 3
	// maxGrowth is shared by the streams of a link.
	maxGrowth = 8 << 20
)

var errNoGrowth = errors.New("the link's windows have grown enough")

// allowance counts the bytes by which a link's windows have grown.
type allowance struct{ spent atomic.Int64 }

// open returns a new stream's account. Its share comes back when the stream is
// garbage, because an ended stream keeps its unread bytes until then.
func (a *allowance) open() (yamux.MemoryManager, error) {
	w := &window{allowance: a, share: new(atomic.Int64)}
	runtime.AddCleanup(w, func(share *atomic.Int64) { a.spent.Add(-share.Load()) }, w.share)
	return w, nil
}

type window struct {
	allowance *allowance
	share     *atomic.Int64
	opened    atomic.Bool
}

// ReserveMemory grants the first window, and growth while the allowance lasts.
func (w *window) ReserveMemory(size int, _ uint8) error {
	if !w.opened.Swap(true) {
		return nil
	}
	if w.allowance.spent.Add(int64(size)) > maxGrowth {
		w.allowance.spent.Add(-int64(size))
		return errNoGrowth
	}
	w.share.Add(int64(size))
	return nil
}

func (*window) ReleaseMemory(int) {}
func (*window) Done()             {}

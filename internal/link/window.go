package link

import (
	"errors"
	"sync"

	"github.com/libp2p/go-yamux/v5"
)

// A stream's window is what a stalled reader can make us hold. It starts small,
// and yamux doubles it while the reader outruns the round trip.
const (
	firstWindow = 256 << 10
	maxWindow   = 2 << 20
	// maxGrowth is shared by the streams of a link, so that many cost little more than before they grew.
	maxGrowth = 8 << 20
)

var errNoGrowth = errors.New("the link's windows have grown enough")

// windows accounts for the streams of one link.
type windows struct {
	mu    sync.Mutex
	grown int
}

func (w *windows) open() (yamux.MemoryManager, error) { return &window{all: w}, nil }

// window is one stream's share. The mutex of all guards it.
type window struct {
	all   *windows
	size  int
	ended bool
}

func (w *window) growth() int { return max(w.size-firstWindow, 0) }

func (w *window) ReserveMemory(size int, _ uint8) error {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	more := max(w.size+size-firstWindow, 0) - w.growth()
	if w.ended || w.all.grown+more > maxGrowth {
		return errNoGrowth
	}
	w.size, w.all.grown = w.size+size, w.all.grown+more
	return nil
}

// ReleaseMemory has nothing to do, since a window never shrinks.
func (w *window) ReleaseMemory(int) {}

func (w *window) Done() {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	w.all.grown -= w.growth()
	w.size, w.ended = 0, true
}

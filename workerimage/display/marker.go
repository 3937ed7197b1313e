package display

import (
	"context"
	"image"
	"math"
	"sync"
	"time"

	"github.com/jezek/xgb/xproto"
)

const (
	markerLife = 3 * time.Second
	frameTime  = 16 * time.Millisecond
)

// marker shows viewers where the agent points. Drawing it is best effort: a display that has ended shows nothing.
type marker struct {
	mu            sync.Mutex
	pointer, ring sprite
	position      *image.Point // nil until the first move
	expiry        *time.Timer
}

func (m *marker) shownWindows() (windows []xproto.Window) {
	for _, s := range []*sprite{&m.pointer, &m.ring} {
		if s.shown {
			windows = append(windows, s.outline)
		}
	}
	return windows
}

// MovePointerMarker glides the marker to a point and returns when it is there. With a zero duration it jumps.
func (d *Display) MovePointerMarker(ctx context.Context, x, y int, over time.Duration) {
	to := d.clamp(x, y)
	from := image.Pt(d.options.Width/2, d.options.Height/2)
	d.marker.mu.Lock()
	if d.marker.position != nil {
		from = *d.marker.position
	}
	d.marker.mu.Unlock()
	d.animate(ctx, over, func(progress float64) {
		eased := progress * progress * (3 - 2*progress)
		between := func(a, b int) int { return a + int(math.Round(float64(b-a)*eased)) }
		at := image.Pt(between(from.X, to.X), between(from.Y, to.Y))
		d.marker.position = &at
		d.marker.pointer.show(d.x, at, arrowFigure())
	})
}

// Ping draws a ring that expands from a point, and returns when it has gone.
func (d *Display) Ping(ctx context.Context, x, y int, over time.Duration) {
	at := d.clamp(x, y)
	d.animate(ctx, over, func(progress float64) {
		if progress < 1 {
			d.marker.ring.show(d.x, at, ringFigure(progress))
		}
	})
	d.drawMarker(func() { d.marker.ring.hide(d.x) })
}

// HideMarker removes the marker until its next use.
func (d *Display) HideMarker() {
	d.drawMarker(func() {
		d.marker.pointer.hide(d.x)
		d.marker.ring.hide(d.x)
	})
}

func (d *Display) clamp(x, y int) image.Point {
	return image.Pt(min(max(x, 0), d.options.Width-1), min(max(y, 0), d.options.Height-1))
}

func (d *Display) drawMarker(draw func()) {
	d.marker.mu.Lock()
	defer d.marker.mu.Unlock()
	_ = d.request(func() error {
		draw()
		return nil
	})
}

// animate draws frames with progress from 0 to 1, unless ctx or the display ends first.
func (d *Display) animate(ctx context.Context, over time.Duration, frame func(progress float64)) {
	for start := time.Now(); ; {
		progress, left := 1.0, over-time.Since(start)
		if left > 0 {
			progress = 1 - float64(left)/float64(over)
		}
		d.drawMarker(func() {
			frame(progress)
			if d.marker.expiry == nil {
				d.marker.expiry = time.AfterFunc(markerLife, d.HideMarker)
			}
			d.marker.expiry.Reset(markerLife)
		})
		if left <= 0 {
			return
		}
		select {
		case <-time.After(min(frameTime, left)):
		case <-ctx.Done():
			return
		case <-d.done:
			return
		}
	}
}

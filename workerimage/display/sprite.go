package display

import (
	"image"
	"math"
	"sync"

	"github.com/jezek/xgb/shape"
	"github.com/jezek/xgb/xproto"
)

const (
	// spriteReach is how far a figure may extend from its point.
	spriteReach  = 40
	outlineWidth = 1.6
	outlineColor = 0xffffff
	fillColor    = 0xff5a1f
)

// figure is a filled shape and the wider one behind it that outlines it.
type figure struct{ outline, fill []xproto.Rectangle }

// trace makes a figure from each pixel's distance to the shape, relative to the sprite's point.
func trace(distance func(x, y float64) float64) *figure {
	rows := func(within float64) (runs []xproto.Rectangle) {
		for y := range int16(2 * spriteReach) {
			inRun := false
			for x := range int16(2 * spriteReach) {
				inside := distance(float64(x-spriteReach), float64(y-spriteReach)) <= within
				if inside && !inRun {
					runs = append(runs, xproto.Rectangle{X: x, Y: y, Height: 1})
				}
				if inRun = inside; inside {
					runs[len(runs)-1].Width++
				}
			}
		}
		return runs
	}
	return &figure{outline: rows(outlineWidth), fill: rows(0)}
}

var arrowFigure = sync.OnceValue(func() *figure {
	corners := [][2]float64{{0, 0}, {0, 24}, {7, 17}, {17, 17}}
	return trace(func(x, y float64) float64 {
		nearest, inside := math.Inf(1), false
		for i, a := range corners {
			b := corners[(i+1)%len(corners)]
			dx, dy := b[0]-a[0], b[1]-a[1]
			along := min(max(((x-a[0])*dx+(y-a[1])*dy)/(dx*dx+dy*dy), 0), 1)
			nearest = min(nearest, math.Hypot(x-a[0]-along*dx, y-a[1]-along*dy))
			if (a[1] > y) != (b[1] > y) && x < a[0]+(y-a[1])*dx/dy {
				inside = !inside
			}
		}
		if inside {
			return 0
		}
		return nearest
	})
})

func ringFigure(progress float64) *figure {
	radius, halfWidth := 6+28*math.Sqrt(progress), 2.5-1.5*progress
	return trace(func(x, y float64) float64 { return math.Abs(math.Hypot(x, y)-radius) - halfWidth })
}

// sprite is two shaped windows, one inside the other. The server paints their backgrounds, so they need no redrawing.
type sprite struct {
	outline, fill xproto.Window
	figure        *figure
	shown         bool
}

func (s *sprite) show(x *xConn, at image.Point, figure *figure) {
	if s.outline == 0 {
		s.outline = x.newOverlay(x.root, outlineColor)
		s.fill = x.newOverlay(s.outline, fillColor)
		xproto.MapWindow(x.Conn, s.fill)
	}
	if s.figure != figure {
		s.figure = figure
		x.setShape(s.fill, shape.SkBounding, figure.fill)
		x.setShape(s.outline, shape.SkBounding, figure.outline)
	}
	xproto.ConfigureWindow(x.Conn, s.outline, xproto.ConfigWindowX|xproto.ConfigWindowY|xproto.ConfigWindowStackMode,
		[]uint32{uint32(at.X - spriteReach), uint32(at.Y - spriteReach), xproto.StackModeAbove})
	xproto.MapWindow(x.Conn, s.outline)
	s.shown = true
}

func (s *sprite) hide(x *xConn) {
	if s.shown {
		xproto.UnmapWindow(x.Conn, s.outline)
		s.shown = false
	}
}

// newOverlay makes a window that the window manager ignores and clicks pass through.
func (x *xConn) newOverlay(parent xproto.Window, color uint32) xproto.Window {
	window, _ := xproto.NewWindowId(x.Conn) // it fails only on a closed connection, which request reports
	xproto.CreateWindow(x.Conn, 0, window, parent, 0, 0, 2*spriteReach, 2*spriteReach, 0, xproto.WindowClassInputOutput, 0,
		xproto.CwBackPixel|xproto.CwOverrideRedirect, []uint32{color, 1})
	x.setShape(window, shape.SkInput, nil)
	return window
}

func (x *xConn) setShape(window xproto.Window, kind shape.Kind, area []xproto.Rectangle) {
	shape.Rectangles(x.Conn, shape.SoSet, kind, xproto.ClipOrderingUnsorted, window, 0, 0, area)
}

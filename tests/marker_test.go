package tests

import (
	"bytes"
	"image"
	"image/draw"
	"image/png"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

// isMarked must be quick under the race detector, since the marker fades.
func isMarked(picture image.Image) bool {
	pixels := image.NewRGBA(picture.Bounds())
	draw.Draw(pixels, pixels.Rect, picture, pixels.Rect.Min, draw.Src)
	return bytes.Contains(pixels.Pix, []byte{0xff, 0x5a, 0x1f, 0xff})
}

func TestTheMarkerIsForViewersOnly(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Config{Agent: "browser mcp {\nstage_clicks\n}"})
	agent := g.Agent(harness.User)
	agent.OpenSite()
	viewer := g.Viewer(harness.User)
	click := harness.Args{"target": "input"}
	agent.Call("browser_click", click)
	unwatched := agent.Call("browser_snapshot", nil)
	screen := viewer.Watch()
	marked := func() bool {
		frame, err := screen.Frame()
		if err != nil {
			t.Fatal(err)
		}
		return isMarked(frame)
	}
	if marked() {
		t.Error("a click that nobody watched was marked")
	}

	// The marker fades, so a slow machine may need another click.
	testenv.Eventually(t, "the marker shows before and after a screenshot", func() bool {
		agent.Call("browser_click", click)
		before := marked()
		shot := agent.Try("browser_take_screenshot", harness.Args{"type": "png"})
		after := marked()
		picture, err := png.Decode(strings.NewReader(string(shot.Content[len(shot.Content)-1].(*mcp.ImageContent).Data)))
		if err != nil || isMarked(picture) {
			t.Fatalf("the agent's screenshot is unreadable or marked: %v", err)
		}
		return before && after
	})
	if watched := agent.Call("browser_snapshot", nil); watched != unwatched {
		t.Errorf("watching changed the snapshot from\n%s\nto\n%s", unwatched, watched)
	}
}

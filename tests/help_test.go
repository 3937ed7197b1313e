package tests

import (
	"context"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/harness"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestHelpRequests(t *testing.T) {
	const tool = "computer_request_help"
	g := harness.Start(t, harness.Config{})
	var progress atomic.Value
	agent := harness.Connect(t, g.Transport("/mcp", harness.User), &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, report *mcp.ProgressNotificationClientRequest) {
			progress.Store(report.Params.Message)
		},
	}, "")
	awaitProgress := func(words string) {
		t.Helper()
		testenv.Eventually(t, "progress says "+words, func() bool {
			message, _ := progress.Load().(string)
			return strings.Contains(message, words)
		})
	}
	ask := func(seconds any) string {
		t.Helper()
		return agent.Call(tool, harness.Args{"reason": " Sign\r\n in ", "wait_seconds": seconds})
	}
	agent.OpenSite()
	agent.Call("computer_show", nil)
	harness.Contains(t, agent.Fail(tool, nil), "reason is missing")
	harness.Contains(t, agent.Fail(tool, harness.Args{"reason": strings.Repeat("é", 501)}), "500 characters")
	harness.Contains(t, agent.Fail(tool, harness.Args{"reason": "x", "wait_seconds": -1}), "from 0 to 3600")

	// The request outlasts a call, and its answer waits for the next one.
	harness.Contains(t, ask("0.05"), "Nobody is watching", "stays open")
	viewer := g.Viewer(harness.User)
	banner := func() string {
		t.Helper()
		return panelCall(t, viewer, http.MethodGet, "state", nil).Expect(http.StatusOK).Field("help")
	}
	viewer.Control("release").Expect(http.StatusOK) // without control, this answers nothing
	if got := banner(); got != "Sign in" {
		t.Fatalf("the banner reads %q", got)
	}
	panelCall(t, viewer, http.MethodPost, "control", harness.Args{"action": "decline", "note": strings.Repeat("x", 2001)}).Expect(http.StatusBadRequest)
	panelCall(t, viewer, http.MethodPost, "control", harness.Args{"action": "decline", "note": "Not now"}).Expect(http.StatusOK)
	harness.Contains(t, ask(0), "without taking control", "Not now", `textbox "Password"`)
	if got := banner(); got != "" {
		t.Fatalf("the banner stays: %q", got)
	}

	// A waiting call delays no take, outlives a dropped stream, and ends at Chat's own release.
	answer := make(chan *mcp.CallToolResult, 1)
	go func() {
		call := &mcp.CallToolParams{Name: tool, Arguments: harness.Args{"reason": "Sign in", "wait_seconds": 3600}}
		call.SetProgressToken("help")
		result, _ := agent.CallTool(t.Context(), call)
		answer <- result
	}()
	awaitProgress("Nobody is watching")
	screen := viewer.Watch()
	awaitProgress("is watching and")
	viewer.Control("take").Expect(http.StatusOK)
	awaitProgress("has control")
	harness.Lacks(t, ask(0), "Password")
	_ = screen.Socket.CloseNow()
	awaitProgress("Nobody is watching")
	viewer.SignInByHand()
	viewer.Control("release").Expect(http.StatusOK)
	harness.Contains(t, (<-answer).Content[0].(*mcp.TextContent).Text, "handed back", "Welcome back")

	// Closing the viewer that has control is a hand-back, and a stop ends the wait too.
	ask(0)
	viewer.Watch()
	viewer.Control("take").Expect(http.StatusOK)
	viewer.Request(http.MethodDelete, "", nil).Expect(http.StatusNoContent)
	harness.Contains(t, ask(600), "took control and handed back")
	ask(0)
	g.Viewer(harness.User).Control("stop").Expect(http.StatusOK)
	harness.Contains(t, ask(600), "was stopped")
}

func markedPixels(picture image.Image) (count int) {
	marker := color.RGBA{0xff, 0x5a, 0x1f, 0xff}
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if color.RGBAModel.Convert(picture.At(x, y)) == marker {
				count++
			}
		}
	}
	return count
}

func TestTheMarkerIsForViewersOnly(t *testing.T) {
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
		return markedPixels(frame) > 0
	}
	if marked() {
		t.Error("a click that nobody watched was marked")
	}

	// The marker fades, so a slow machine may need another click.
	testenv.Eventually(t, "the marker shows before and after a screenshot", func() bool {
		agent.Call("browser_click", click)
		before := marked()
		shot := agent.Try("browser_take_screenshot", harness.Args{"type": "png"})
		picture, err := png.Decode(strings.NewReader(string(shot.Content[len(shot.Content)-1].(*mcp.ImageContent).Data)))
		if err != nil || markedPixels(picture) > 0 {
			t.Fatalf("the agent's screenshot is unreadable or marked: %v", err)
		}
		return before && marked()
	})
	if watched := agent.Call("browser_snapshot", nil); watched != unwatched {
		t.Errorf("watching changed the snapshot from\n%s\nto\n%s", unwatched, watched)
	}
}

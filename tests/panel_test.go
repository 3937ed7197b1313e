package tests

import (
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/harness"
)

func TestPanelHandOver(t *testing.T) {
	g := harness.Start(t, harness.Config{})
	agent, browser := g.Agent(harness.User), harness.UserBrowser(t)
	u := openPanel(t, browser, onDesktop, g.URL+"/computers/")
	u.awaitStatus("signed-out")
	u.see("caddy computers link")
	u.picture("signed-out")

	u.MustNavigate(g.Link(harness.User))
	u.awaitStatus("watching")
	harness.Lacks(t, u.MustInfo().URL, "token")
	u.see("Nothing is open yet")
	u.picture("empty")
	agent.OpenSite()
	u.clickAt(u.find("0,0,255"))
	u.see("You are only watching")
	u.press("Dismiss")

	const reason = `Please sign in. <img src=x> "Now".`
	help := agent.Begin("computer_request_help", harness.Args{"reason": reason, "wait_seconds": 600})
	u.see(reason)
	u.expectNamedControls()
	u.picture("asking")
	u.takeControl()
	harness.Contains(t, agent.Fail("browser_snapshot", nil), "under user control")
	u.clickAt(u.find("0,0,255"))
	u.typeKeys(harness.Password)
	u.key("Enter", "Enter", 0)
	u.find("0,255,0")
	u.expectNamedControls()
	u.picture("driving")

	// The way out by keyboard leads to the note.
	u.key("Escape", "Escape", withShift)
	u.MustInsertText("Use the work account ✓")
	u.key("Enter", "Enter", 0)
	answer := (<-help).Text
	harness.Contains(t, answer, "handed back", "Use the work account ✓", `heading "Welcome back"`)
	harness.Lacks(t, answer, harness.Password)
	u.awaitStatus("watching")
	u.see("Agent is driving")
	next := agent.Call("browser_snapshot", nil)
	harness.Contains(t, next, "The user took control", harness.SiteURL)
	harness.Lacks(t, next, "work account")

	// A note reaches an agent that did not ask, once.
	u.takeControl()
	u.press("Note for the agent")
	u.MustInsertText("Unasked")
	u.press("Resume agent")
	u.awaitStatus("watching")
	u.until("the hand-back is over", `() => inPanel("button:enabled").some(b => b.textContent === "Take control")`)
	harness.Contains(t, agent.Call("browser_snapshot", nil), "The user's note: Unasked")
	harness.Lacks(t, agent.Call("browser_snapshot", nil), "Unasked")

	// A second tab is signed in too, sees who drives, and does not undo a stop.
	other := openPanel(t, browser, onDesktop, g.URL+"/computers/#agent="+harness.AgentName)
	other.awaitStatus("watching")
	u.takeControl()
	other.awaitStatus("other-viewer")
	u.press("Close")
	u.awaitStatus("closed")
	other.awaitStatus("watching")
	u.press("Watch")
	u.awaitStatus("watching")
	u.press("Stop")
	u.picture("stop")
	u.press("Stop computer")
	u.awaitStatus("stopped")
	other.awaitStatus("stopped")
	u.picture("stopped")
	u.press("Start")
	u.awaitStatus("watching")
	agent.OpenSite()
	u.find("0,255,0")

	u.press("Sign out")
	u.awaitStatus("signed-out")
	other.awaitStatus("signed-out")
}

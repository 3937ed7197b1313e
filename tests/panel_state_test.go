package tests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

// doubleClick presses a control, and presses the same place again once the panel has that status.
func (u *panelUser) doubleClick(name, status string) {
	u.t.Helper()
	u.press(name)
	u.awaitStatus(status)
	testenv.Must(u.t, u.Mouse.Click(proto.InputMouseButtonLeft, 2))
}

func (u *panelUser) expectTyped(selector, want string) {
	u.t.Helper()
	u.until(fmt.Sprintf("%s has the focus, and holds %q", selector, want), `(selector, want) => inPanel(selector + ":focus")[0].value === want`, selector, want)
}

func TestPanelSendsWordsWhereTheyWereMeant(t *testing.T) {
	t.Parallel()
	g, agent, u := formUser(t, onDesktop)
	ask := func(agent *harness.Agent, reason string) string {
		return agent.Call("computer_request_help", harness.Args{"reason": reason, "wait_seconds": 0})
	}
	duringAGap := func(act func()) {
		u.MustEval(`() => { blocked = "/stream-ticket"; dropStream() }`)
		u.awaitStatus("reconnecting")
		act()
		u.MustEval(`() => { blocked = "" }`)
	}

	// A reply outlasts a gap, and never answers a question that took the place of its own.
	ask(agent, "May I look?")
	u.see("asks for your help on http://localhost:8100")
	u.press("Reply instead")
	u.MustInsertText("Ye")
	duringAGap(func() { u.MustInsertText("s") })
	u.awaitStatus("watching")
	ask(agent, "May I pay?")
	u.see("This request is no longer open")
	u.expectTyped("dialog textarea", "Yes")
	u.press("Send")
	u.see("Not sent.")
	u.until("the dialog keeps its question and its text", `() => inPanel("dialog q")[0].textContent === "May I look?" && inPanel("dialog textarea")[0].value === "Yes"`)
	u.expectAccessible()
	u.picture("reply")
	u.press("Cancel")
	harness.Contains(t, ask(agent, "May I pay?"), "stays open")

	// A note keeps the focus through a gap, and its text through a hand-back that fails. It ends with its take.
	u.doubleClick("Take control", "controlling")
	u.press("Note for the agent")
	u.MustInsertText("one")
	duringAGap(func() { u.MustInsertText(" two") })
	u.awaitStatus("controlling")
	u.MustInsertText(" three")
	u.expectTyped(".bar input", "one two three")
	u.MustEval(`() => { blocked = "/control" }`)
	u.press("Resume agent")
	u.see("The hand-back failed")
	u.MustEval(`() => { blocked = "" }`)
	harness.Contains(t, ask(agent, "May I pay?"), "has not handed back")
	u.press("Close")
	u.see("“one two three”")
	answer := agent.Call("computer_request_help", harness.Args{"reason": "May I pay?", "wait_seconds": 60})
	harness.Contains(t, answer, "handed back")
	harness.Lacks(t, answer, "three")
	u.doubleClick("Watch", "watching")
	harness.Lacks(t, u.MustEval(`() => inPanel(".notices")[0].textContent`).Str(), "only watching")

	// The worker too refuses a take for a request that has gone, and a note without a take.
	viewer := g.Viewer(harness.User)
	viewer.Panel(http.MethodPost, "control", harness.Args{"action": "take", "request": "gone"}).Expect(http.StatusNotFound)
	viewer.Panel(http.MethodPost, "control", harness.Args{"action": "release", "note": "Stray"}).Expect(http.StatusBadRequest)

	// Each of two requests is taken or answered by itself.
	second := inThread(g, "$second")
	ask(agent, "First")
	ask(second, "Second")
	agent.Call("browser_navigate", harness.Args{"url": formURL + "corner.html"})
	u.see("It has since left that page")
	u.see("Second")
	u.picture("two-requests")
	u.until("the second can be taken", `() => { const take = inPanel(".help:last-child button:enabled")[0]; take.ariaLabel = "Take the second"; return take.textContent === "Take this one" }`)
	u.press("Take the second")
	u.see("Resume answers this one")
	u.press("Note for the agent")
	u.expectTyped(".bar input", "")
	u.MustInsertText("For the second")
	u.doubleClick("Resume agent", "watching")
	harness.Contains(t, ask(second, "Second"), "handed back", "For the second")
	harness.Contains(t, ask(agent, "First"), "stays open")

	// A note says which question it answers, if the agent changed that during the take.
	u.takeControl()
	ask(agent, "May I pay now?")
	u.press("Note for the agent")
	u.MustInsertText("Yes")
	u.press("Resume agent")
	u.awaitHandedBack()
	harness.Contains(t, ask(agent, "May I pay now?"), `(to your earlier request, "First") Yes`)

	// A stop is no hand-back.
	u.takeControl()
	u.press("Stop")
	u.press("Stop computer")
	u.awaitStatus("stopped")
	harness.Contains(t, agent.Call("browser_navigate", harness.Args{"url": formURL}), "stopped before they handed back")
	u.awaitStatus("watching")
	u.until("Activity has the stop right after the take", `() => /Stopped[^]*Took control/.test(inPanel(".timeline")[0].innerText.split("Handed")[0])`)
}

func TestPanelOpensATabWhenTheLastIsClosed(t *testing.T) {
	t.Parallel()
	g, agent, u := formUser(t, onDesktop)
	agent.Write("form/cookie.html", `<body style="background: #ff0"><script>document.body.append("Had " + document.cookie); document.cookie = "visit=1"</script>`)
	agent.Call("browser_navigate", harness.Args{"url": formURL + "cookie.html"})
	// Chromium exits with its last tab, and a session cookie then comes back only from our copy.
	jar := filepath.Join(g.Config.Backend.DataDir, g.Computer(harness.User), "storage/browser-profiles/native-mcp/computer-cookies.json")
	testenv.Eventually(t, "the cookie is saved", func() bool {
		saved, _ := os.ReadFile(jar)
		return bytes.Contains(saved, []byte(`"visit"`))
	})
	u.takeControl()
	u.clickAt(u.find("255,255,0"))
	u.key("w", "KeyW", withControl)
	u.until("a blank tab is open", `() => inPanel(".surface canvas")[0].getContext("2d").getImageData(600, 600, 1, 1).data.every(part => part > 240)`)
	u.press("Resume agent")
	u.awaitHandedBack()
	agent.Call("browser_navigate", harness.Args{"url": formURL + "cookie.html"})
	harness.Contains(t, agent.Call("browser_snapshot", nil), "Had visit=1")
}

// handOverModel is what two panels and the agent should all say.
type handOverModel struct {
	driver          int // a panel, or one of the constants
	closed          [2]bool
	stopped         bool
	reason, outcome string // of the agent's request; the outcome is set once it has ended
}

const agentDrives, driverAbsent = -1, -2

func (m *handOverModel) status(panel int) string {
	switch {
	case m.closed[panel]:
		return "closed"
	case m.stopped:
		return "stopped"
	case m.driver == panel:
		return "controlling"
	case m.driver >= 0:
		return "other-viewer"
	}
	return "watching"
}

// COMPUTERS_TEST_SEED plays another game.
func TestPanelsAndAgentAgreeAfterRandomActs(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("COMPUTERS_TEST_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 1))
	// Without a browser, the many starts are quick.
	g := harness.Start(t, harness.Config{Agent: "browser off"})
	agent, browser := g.Agent(harness.User), harness.UserBrowser(t)
	var panels [2]*panelUser
	for i := range panels {
		panels[i] = openPanel(t, browser, panelDevice{900, 600, false, ""}, g.Link(harness.User))
		panels[i].awaitStatus("watching")
	}
	m := handOverModel{driver: agentDrives}
	type act struct {
		name     string
		possible func(i int) bool
		play     func(i int, u *panelUser)
	}
	in := func(statuses ...string) func(int) bool {
		return func(i int) bool { return slices.Contains(statuses, m.status(i)) }
	}
	live, always := in("watching", "controlling", "other-viewer"), func(int) bool { return true }
	handBack := func() { m.driver, m.outcome = agentDrives, "took control and handed back" }
	acts := []act{
		{"take", in("watching"), func(i int, u *panelUser) { u.takeControl(); m.driver = i }},
		{"resume", func(i int) bool { return m.driver == i || live(i) && m.driver == driverAbsent }, func(_ int, u *panelUser) { u.press("Resume agent"); handBack() }},
		{"reply", func(i int) bool { return m.status(i) == "watching" && m.driver == agentDrives }, func(_ int, u *panelUser) {
			u.press("Reply instead")
			u.press("Send")
			m.outcome = "answered without taking control"
		}},
		{"close", func(i int) bool { return !m.closed[i] }, func(i int, u *panelUser) {
			u.press("Close")
			if m.closed[i] = true; m.driver == i {
				handBack()
			}
		}},
		{"open", in("closed", "stopped"), func(i int, u *panelUser) {
			u.press(map[string]string{"closed": "Watch", "stopped": "Start"}[m.status(i)])
			m.closed[i], m.stopped = false, false
		}},
		{"reload", always, func(i int, u *panelUser) {
			u.MustReload()
			if m.closed[i], m.stopped = false, false; m.driver == i {
				m.driver = driverAbsent
			}
		}},
		{"stop", live, func(_ int, u *panelUser) {
			u.press("Stop")
			u.press("Stop computer")
			m.stopped, m.driver, m.outcome = true, agentDrives, "was stopped, or its screen failed"
		}},
		{"drop", live, func(_ int, u *panelUser) {
			// After a hand-back the worker has the new stream before the page has sent on it, and dropStream still means the old one.
			u.MustEval(`async () => {
  const dropping = setInterval(() => dropStream(), 20);
  await new Promise(resolve => document.querySelector("computer-panel").addEventListener("statechange", resolve));
  clearInterval(dropping);
}`)
		}},
		{"restart", live, func(_ int, u *panelUser) {
			g.Kill()
			u.awaitStatus("reconnecting")
			g.Run()
			u.see("The computer restarted")
			agent = g.Agent(harness.User)
			m.driver, m.reason = agentDrives, ""
		}},
	}

	played := map[string]int{}
	for step := 0; step < 30 || len(played) < len(acts); step++ {
		if m.reason == "" {
			m.reason = fmt.Sprint("Step ", step)
		}
		words := "has not taken control"
		switch {
		case m.driver >= 0:
			words = "has not handed back"
		case m.driver == driverAbsent:
			words = "lost the connection"
		case !live(0) && !live(1):
			words = "Nobody is watching"
		}
		testenv.Eventually(t, "the agent hears: "+words, func() bool {
			heard := agent.Call("computer_request_help", harness.Args{"reason": m.reason, "wait_seconds": 0})
			harness.Contains(t, heard, "stays open")
			return strings.Contains(heard, words)
		})
		for i, u := range panels {
			u.until(fmt.Sprintf("panel %d agrees with %+v", i, m), `(status, reason, absent) => {
  const { state } = document.querySelector("computer-panel");
  return state.status === status && state.help === reason && inPanel(".absent").length === Number(absent);
}`, m.status(i), m.reason, live(i) && m.driver == driverAbsent)
		}

		i, next := random.IntN(2), acts[random.IntN(len(acts))]
		// Takes are where the trouble is, and restarts are slow.
		for tries := 0; !next.possible(i) || next.name == "restart" && played[next.name] > 1 || m.driver == agentDrives && next.name != "take" && tries < 3; tries++ {
			i, next = random.IntN(2), acts[random.IntN(len(acts))]
		}
		t.Logf("panel %d: %s", i, next.name)
		played[next.name]++
		if next.play(i, panels[i]); m.outcome != "" {
			harness.Contains(t, agent.Call("computer_request_help", harness.Args{"reason": m.reason, "wait_seconds": 60}), m.outcome)
			m.reason, m.outcome = "", ""
		}
	}
}

package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

func TestPanelHandOverOnDocker(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Config{Backend: harness.Docker(t)})
	agent := g.Agent(harness.User)
	agent.OpenSite()
	u := openPanel(t, harness.UserBrowser(t), onDesktop, g.Link(harness.User))
	u.takeControl()
	harness.Contains(t, agent.Fail("browser_snapshot", nil), "under user control")
	u.clickAt(u.find("0,0,255"))
	u.typeKeys(harness.Password)
	u.key("Enter", "Enter", 0)
	u.find("0,255,0")
	u.press("Resume agent")
	u.awaitHandedBack()
	harness.Contains(t, agent.Call("browser_snapshot", nil), `heading "Welcome back"`)
}

func TestPanelHandOver(t *testing.T) {
	t.Parallel()
	inBothBrowsers(t, onDesktop, handOverInThePanel)
}

func handOverInThePanel(t *testing.T, open func(address string) *panelUser) {
	g := harness.Start(t, harness.Config{})
	agent := g.Agent(harness.User)
	u := open(g.URL + "/computers/")
	u.awaitStatus("signed-out")
	u.see("caddy computers link")
	u.expectAccessible()
	u.picture("signed-out")

	u.MustNavigate(g.Link(harness.User))
	u.awaitStatus("watching")
	harness.Lacks(t, u.MustEval(`() => location.href`).Str(), "token")
	u.see("Nothing is open yet")
	u.picture("empty")
	agent.OpenSite()
	u.clickAt(u.find("0,0,255"))
	u.see("You are only watching")

	const reason = `Please sign in. <img src=x> "Now".`
	help := agent.Begin("computer_request_help", harness.Args{"reason": reason, "wait_seconds": 600})
	u.see(reason)
	u.expectAccessible()
	u.picture("asking")
	u.takeControl()
	harness.Contains(t, agent.Fail("browser_snapshot", nil), "under user control")
	u.clickAt(u.find("0,0,255"))
	u.typeKeys(harness.Password)
	u.key("Enter", "Enter", 0)
	u.find("0,255,0")
	u.picture("driving")
	u.see("Shift+Escape")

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
	u.awaitHandedBack()
	harness.Contains(t, agent.Call("browser_snapshot", nil), "The user's note: Unasked")
	harness.Lacks(t, agent.Call("browser_snapshot", nil), "Unasked")

	// The window of a desktop, which the test of the layout sees only with a finger in Firefox.
	for _, device := range []panelDevice{{700, 500, false, ""}, onDesktop} {
		u.expectReachable("watching", device)
	}

	// A second tab is signed in too, sees who drives, and does not undo a stop.
	other := open(g.URL + "/computers/#agent=" + harness.AgentName)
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
	u.expectAccessible()
	u.picture("stopped")
	u.press("Start")
	u.awaitStatus("watching")
	other.awaitStatus("watching")
	agent.OpenSite()
	u.find("0,255,0")

	u.press("Sign out")
	u.awaitStatus("signed-out")
	other.awaitStatus("signed-out")
	u.MustNavigate(g.URL + "/computers/#token=mistyped")
	u.see("That link is not valid")
	u.MustNavigate(g.Link(harness.User))
	other.awaitStatus("watching")
}

func TestPanelCleansAndWaits(t *testing.T) {
	t.Parallel()
	_, agent, u := formUser(t, onDesktop)
	const hook = `() => { addEventListener("input", () => report("spied", text.value)); report("spied", "nothing") }`
	agent.Call("browser_evaluate", harness.Args{"function": hook})
	harness.Contains(t, agent.Call("computer_request_help", harness.Args{"reason": "Sign in", "wait_seconds": 0}), "http://localhost:8100, so those tabs are reloaded")

	u.press("Take control")
	u.awaitStatus("controlling")
	// The old page's picture may linger, so the click is repeated until the new one has it.
	testenv.Eventually(t, "the fresh page has the focus", func() bool {
		u.clickAt(u.find(formText))
		return agent.Run("cat /tmp/fact-focus").Stdout == "text"
	})
	u.picture("cleaned")
	u.typeKeys("secret")
	awaitForm(t, agent, "text", "secret")
	awaitForm(t, agent, "spied", "nothing")
	u.press("Resume agent")
	u.awaitHandedBack()

	// A take says that it waits, and can be given up. A script yields to it after a second, so
	// the page itself presses Cancel, and a machine too slow for that tries again.
	u.MustEval(`() => new MutationObserver(() => {
  if (!inPanel(".hint").some(hint => hint.textContent.startsWith("Waiting for the agent"))) return;
  window.cancelled = true;
  inPanel(".bar button").find(button => button.textContent === "Cancel").click();
}).observe(inPanel(".hint")[0], { childList: true })`)
	round := 0
	testenv.Eventually(t, "a waiting take has been cancelled", func() bool {
		round++
		running := agent.Begin("browser_evaluate", harness.Args{"function": fmt.Sprintf(`() => new Promise(() => report("round", "%d"))`, round)})
		awaitForm(t, agent, "round", fmt.Sprint(round))
		u.press("Take control")
		<-running
		u.until("the take has ended", `() => ({ controlling: true, watching: window.cancelled })[document.querySelector("computer-panel").state.status]`)
		cancelled := u.MustEval(`() => { window.cancelled = false; return document.querySelector("computer-panel").state.status === "watching" }`).Bool()
		if !cancelled {
			u.press("Resume agent")
		}
		u.awaitHandedBack()
		return cancelled
	})
	agent.Call("browser_snapshot", nil)
}

func TestPanelDetails(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "xclock")
	g := harness.Start(t, harness.Config{Computers: fmt.Sprintf("agent writer {\napi_key %s-writer\nallow_users test:*\nbrowser off\n}", harness.APIKey)})
	agent, browser := g.Agent(harness.User), harness.UserBrowser(t)
	openForm(t, agent)
	u := openPanel(t, browser, onDesktop, g.MustCommand("link", "--agent", "writer", "--user", harness.User))
	u.awaitStatus("watching")
	u.MustNavigate(g.Link(harness.User))
	u.find(formText)

	agent.Call("browser_type", harness.Args{"target": "textarea", "text": "private words"})
	agent.Call("browser_take_screenshot", nil)
	u.see(`Typed into the field "Text"`)
	u.until("the timeline has a picture", `() => inPanel(".timeline img").some(image => image.naturalWidth > 0)`)
	harness.Lacks(t, u.MustEval(`() => inPanel(".panel")[0].textContent`).Str(), "private words")
	u.see("4 times") // one for each of the form's files
	u.press("Enlarge the screenshot")
	u.picture("enlarged")
	u.MustEval(`() => inPanel("dialog button")[0].click()`)

	const name = "<b>100% #1?.txt"
	u.press("Files")
	agent.Shell("mkdir out && echo content > 'out/" + name + "'")
	u.press("Open out")
	u.MustEval(`() => { HTMLAnchorElement.prototype.click = function () { window.saved = this.download } }`)
	u.MustEval(`() => { const create = URL.createObjectURL; URL.createObjectURL = blob => create(window.blob = blob) }`)
	u.press("Download " + name)
	u.until("the file is handed to the browser", `async name => saved === name && await blob.text() === "content\n"`, name)
	u.picture("files")
	agent.Shell("cd out && seq -w 5000 | xargs touch")
	u.until("a long folder offers more", `() => inPanel("button").some(b => b.textContent === "Show more" && !b.hidden && !b.click())`)
	u.until("the rest is listed", `() => inPanel(".rows li").length > 5000`)

	agent.Write("shop/agent-up.json", `{"applications":[{"name":"web","command":"python3 -m http.server $PORT"},{"name":"clock","kind":"gui","command":"xclock -bg '#ffff00'"}]}`)
	g.AgentOn("/mcp/orchestration", harness.User).Call("start_workspace", nil)
	u.press("Apps")
	u.press("Open")
	u.see("preview_url")
	g.MustReload(func(c *harness.Config) { c.Computers += fmt.Sprintf("\npreview_url http://*.localhost:%d", g.Port) })
	u.press("Open")
	testenv.Eventually(t, "the app is open in a tab that cannot reach the panel", func() bool {
		pages, _ := browser.Pages()
		tab, err := pages.FindByURL(`\.localhost`)
		if err != nil {
			return false
		}
		shown, err := tab.Eval(`() => document.body.innerText.includes("agent-up.json") && !opener`)
		return err == nil && shown.Value.Bool() && tab.Close() == nil
	})
	u.MustActivate()
	// A line that drops before the first frame is not the app's fault.
	u.MustEval(`() => { window.holdingFrames = true }`)
	u.press("Show")
	u.until("the app's picture is on its way", `() => !!window.passFrames`)
	u.MustEval(`() => dropFrames()`)
	u.find("255,255,0")
	u.see("The agent can see and use this app")
	u.picture("app")
	u.press("Back to the browser")
	u.find(formText)

	agent.Call("computer_request_help", harness.Args{"reason": "Pay", "wait_seconds": 0})
	u.press("Reply instead")
	u.press("Reply to the agent")
	u.MustInsertText("Tomorrow")
	u.press("Send")
	harness.Contains(t, agent.Call("computer_request_help", harness.Args{"reason": "Pay", "wait_seconds": 600}), "note: Tomorrow")

	u.press("Activity")
	u.see("Answered a request")

	// Each of the two links stands for its own agent, and a note stays with the first.
	u.takeControl()
	u.press("Note for the agent")
	u.MustInsertText("For the first")
	u.MustEval(`() => { const [picker] = inPanel("select"); picker.value = "writer"; picker.dispatchEvent(new Event("change")) }`)
	u.see("Nothing is open yet")
	u.see("Your note was not sent: “For the first”")
	u.takeControl()
	u.press("Note for the agent")
	u.expectTyped(".bar input", "")
	u.until("the other computer has no apps", `() => inPanel("[role=tab]").length === 2`)
	u.press("Files")
	u.see("Downloads and the agent's files will show here") // and not the first one's folder
}

func TestPanelKeepsControlWhenAnAppsDisplayEnds(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "xclock")
	g, agent, u := formUser(t, onDesktop)
	agent.Write("agent-up.json", `{"applications":[{"name":"clock","kind":"gui","command":"xclock -bg '#ffff00'"}]}`)
	workspaces := g.AgentOn("/mcp/orchestration", harness.User)
	workspaces.Call("start_workspace", nil)
	u.takeControl()
	u.press("Apps")
	u.press("Show")
	u.find("255,255,0")

	// The panel's next stream is held back, so that no new take can hide a gap.
	u.MustEval(`() => holdTickets()`)
	began := time.Now()
	workspaces.Call("stop_workspace", nil)
	u.awaitStatus("reconnecting")
	got := (<-agent.Begin("browser_snapshot", nil)).Text
	if time.Since(began) >= 15*time.Second {
		t.Skip("the machine stalled for as long as a lost stream keeps control")
	}
	harness.Contains(t, got, "under user control")
	u.MustEval(`() => proceed()`)
	u.find(formText)
}

func TestPanelAsksBeforeALinkChangesTheUser(t *testing.T) {
	t.Parallel()
	const stranger = "test:two"
	g := harness.Start(t, harness.Config{})
	u := openPanel(t, harness.UserBrowser(t), onDesktop, g.Link(harness.User))
	u.see("Signed in as " + harness.User)
	answer := func(choice string) {
		t.Helper()
		u.until("the page asks", `() => !!document.querySelector("#switch") && !document.querySelector("computer-panel")`)
		u.picture("switch")
		if choice != "" {
			u.MustElementR("#switch button", choice).MustClick()
		}
	}

	// Neither an unanswered question nor a refusal leaves the link behind.
	u.MustNavigate(g.Link(stranger))
	answer("")
	u.MustReload()
	u.see("Signed in as " + harness.User)
	u.MustNavigate(g.Link(stranger))
	answer("Stay")
	u.see("Signed in as " + harness.User)
	harness.Lacks(t, u.MustInfo().URL, "token")

	u.MustNavigate(g.URL + "/computers/#token=mistyped")
	u.see("That link is not valid, or has expired. Signed in as " + harness.User)

	other := openPanel(t, u.Browser(), onDesktop, g.URL+"/computers/")
	other.see("Signed in as " + harness.User)
	u.MustNavigate(g.Link(stranger))
	answer("Switch")
	u.see("Signed in as " + stranger)
	other.see("Signed in as " + stranger)
}

func TestDialogsThatTheUserClosedDoNotBlockTheAgent(t *testing.T) {
	t.Parallel()
	_, agent, u := formUser(t, onDesktop)
	agent.Write("form/dialogs.html", `<body style="height: 100vh; margin: 0; background: #ff0"
onclick="this.onclick = null; const answers = [prompt('One') !== null, prompt('Two') !== null]; this.textContent = 'Got ' + answers; this.style.background = '#0ff'">`)
	agent.Call("browser_navigate", harness.Args{"url": formURL + "dialogs.html"})
	u.takeControl()
	u.clickAt(u.find("255,255,0"))
	// Keys that come before a dialog is up are lost, so they are repeated.
	testenv.Eventually(t, "the user has answered both dialogs", func() bool {
		u.key("Enter", "Enter", 0)
		return u.MustEval(`async () => {
  await new Promise(resolve => setTimeout(resolve, 200));
  const [canvas] = inPanel(".surface canvas");
  const [red, , blue] = canvas.getContext("2d").getImageData(100, canvas.height - 100, 1, 1).data;
  return red < 20 && blue > 235;
}`).Bool()
	})
	u.press("Resume agent")
	u.awaitHandedBack()
	// A dialog that was dismissed for the user would have given null.
	harness.Contains(t, agent.Call("browser_snapshot", nil), "Got true,true")
}

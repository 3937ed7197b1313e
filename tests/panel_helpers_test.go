package tests

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/ysmood/gson"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

// The colours of the parts of testdata/panel/index.html.
const (
	formText, formUpload, formPopup, popupPage = "255,0,0", "0,0,255", "255,0,255", "0,255,255"

	formURL = "http://localhost:8100/"
)

// openForm serves testdata/panel inside the computer, and opens it.
func openForm(t *testing.T, agent *harness.Agent) {
	t.Helper()
	for _, name := range []string{"index.html", "popup.html", "corner.html", "server.py"} {
		content, err := os.ReadFile(filepath.Join("testdata", "panel", name))
		if err != nil {
			t.Fatal(err)
		}
		agent.Write("form/"+name, string(content))
	}
	agent.Serve("cd form; python3 server.py", 8100)
	agent.Call("browser_navigate", harness.Args{"url": formURL})
}

// awaitForm waits for a fact that the form reports. It reads by the shell, which works during a take.
func awaitForm(t *testing.T, agent *harness.Agent, fact, want string) {
	t.Helper()
	awaitText(t, "the form's "+fact, want, func() string { return agent.Run("cat /tmp/fact-" + fact).Stdout })
}

func awaitText(t *testing.T, what, want string, read func() string) {
	t.Helper()
	var got string
	defer func() {
		if got != want {
			t.Logf("%s was last %.300q", what, got)
		}
	}()
	testenv.Eventually(t, fmt.Sprintf("%s is %.300q", what, want), func() bool {
		got = read()
		return got == want
	})
}

// panelUser is a user in front of a page that holds a panel. In Firefox there is no Page, and only what userTab has will work.
type panelUser struct {
	*rod.Page
	userTab
	t *testing.T

	lastPress struct {
		at    proto.Point
		ended time.Time
	}
}

// userTab is what a user does in either browser.
type userTab interface {
	// eval calls a function in the page.
	eval(script string, args ...any) (gson.JSON, error)
	// load runs a script that the page's policy would not allow.
	load(source string)
	navigate(address string)
	become(device panelDevice)
	click(at proto.Point)
	// touch puts fingers down, moves them through the later steps, and lifts them.
	touch(steps ...[]proto.Point)
	// key presses one key. commands are what the system would do for it, such as "paste".
	key(key, code string, modifiers int, commands ...string)
	insert(text string)
	// inEachScheme calls look in the dark and in the light.
	inEachScheme(look func(scheme string))
	screenshot(path string)
}

func (u *panelUser) MustEval(script string, args ...any) gson.JSON {
	u.t.Helper()
	value, err := u.eval(script, args...)
	testenv.Must(u.t, err)
	return value
}

func (u *panelUser) MustNavigate(address string) *panelUser {
	u.navigate(address)
	return u
}

func (u *panelUser) MustInsertText(text string) { u.insert(text) }

// inBothBrowsers runs a test in Chromium and in Firefox. Each call of open gives another window of the one browser.
func inBothBrowsers(t *testing.T, device panelDevice, test func(t *testing.T, open func(address string) *panelUser)) {
	t.Run("Chromium", func(t *testing.T) {
		t.Parallel()
		browser := harness.UserBrowser(t)
		test(t, func(address string) *panelUser { return openPanel(t, browser, device, address) })
	})
	t.Run("Firefox", func(t *testing.T) {
		t.Parallel()
		browser := harness.UserFirefox(t, device.touch)
		test(t, func(address string) *panelUser { return openInFirefox(t, browser, device, address) })
	})
}

type panelDevice struct {
	width, height int
	touch         bool
	platform      string
}

var (
	onDesktop = panelDevice{1440, 900, false, "Linux x86_64"}
	onMac     = panelDevice{1440, 900, false, "MacIntel"}
	onPhone   = panelDevice{390, 780, true, "Linux armv81"}
)

//go:embed testdata/panel_probe.js
var panelProbe string

// openPanel opens a page, and fails the test if a script throws in it or its CSP is broken.
func openPanel(t *testing.T, browser *rod.Browser, device panelDevice, address string) *panelUser {
	t.Helper()
	if _, err := os.Stat("/usr/share/novnc"); err != nil {
		testenv.Missing(t, "noVNC: %v", err)
	}
	// A window of its own, since a tab in the background draws nothing.
	page, err := browser.Page(proto.TargetCreateTarget{NewWindow: true})
	if err != nil {
		t.Fatal(err)
	}
	u := userOf(t, page)
	u.become(device)
	u.send(proto.EmulationSetUserAgentOverride{UserAgent: "Mozilla/5.0 Chrome/150.0", Platform: device.platform})
	u.send(proto.EmulationSetFocusEmulationEnabled{Enabled: true})
	u.send(proto.RuntimeAddBinding{Name: "reportFault"})
	listen := page.Context(t.Context()).EachEvent(func(fault *proto.RuntimeBindingCalled) { t.Errorf("the page failed: %s", fault.Payload) })
	var listening sync.WaitGroup
	listening.Go(listen)
	t.Cleanup(listening.Wait)
	u.MustEvalOnNewDocument(panelProbe)
	u.MustNavigate(address)
	return u
}

func (u *panelUser) send(command interface{ Call(proto.Client) error }) {
	u.t.Helper()
	if err := command.Call(u.Page); err != nil {
		u.t.Fatal(err)
	}
}

// until waits for a script to return something true, and returns that as JSON.
func (u *panelUser) until(what, script string, args ...any) (value string) {
	u.t.Helper()
	defer func() {
		if value == "" {
			if seen, err := u.eval(`() => inPanel(".panel").map(panel => panel.innerText)`); err == nil {
				u.t.Logf("the panel shows %s", seen.JSON("", ""))
			}
		}
	}()
	testenv.Eventually(u.t, what, func() bool {
		result, err := u.eval("async (...args) => JSON.stringify(await ("+script+")(...args) || undefined) || ''", args...)
		if err == nil {
			value = result.Str()
		}
		return value != ""
	})
	return value
}

func (u *panelUser) awaitStatus(status string) {
	u.t.Helper()
	u.until("the panel is "+status, `status => document.querySelector("computer-panel").state.status === status`, status)
}

func (u *panelUser) see(text string) {
	u.t.Helper()
	u.until("the panel shows "+text, `text => inPanel(".panel, [slot]").some(part => part.innerText.includes(text))`, text)
}

func (u *panelUser) point(what, script string, args ...any) (at proto.Point) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.until(what, script, args...)), &at); err != nil {
		u.t.Fatal(err)
	}
	return at
}

// press clicks the control of that name, exactly once. It aims again only after a miss, which the page has not heard.
func (u *panelUser) press(name string) {
	u.t.Helper()
	testenv.Eventually(u.t, "a press has met "+name, func() bool {
		u.clickAt(u.point("there is a control named "+name, `async name => { window.aim = await pressable(name); return aim && { x: aim.x, y: aim.y } }`, name))
		// A tap becomes a click only some time after the finger has lifted.
		outcome := u.until("the press of "+name+" has arrived", `() => aim.outcome`)
		if outcome == `"swallowed"` {
			u.t.Fatalf("the panel swallowed the press of %s", name)
		}
		return outcome == `"pressed"`
	})
}

// expectControl waits until the control of that name could be pressed.
func (u *panelUser) expectControl(name string) {
	u.t.Helper()
	u.until("there is a control named "+name, `async name => !!await pressable(name)`, name)
}

func (u *panelUser) clickAt(at proto.Point) {
	u.t.Helper()
	// Any sooner it would be a double click, whose second press the panel keeps from a new control.
	if math.Hypot(at.X-u.lastPress.at.X, at.Y-u.lastPress.at.Y) < 50 {
		time.Sleep(time.Until(u.lastPress.ended.Add(700 * time.Millisecond)))
	}
	defer func() { u.lastPress.at, u.lastPress.ended = at, time.Now() }()
	if u.MustEval(`() => navigator.maxTouchPoints > 0`).Bool() {
		u.touch([]proto.Point{at})
		return
	}
	u.click(at)
}

// awaitFitted waits until the picture has the width of the room that it is shown in.
func (u *panelUser) awaitFitted() {
	u.t.Helper()
	u.until("the screen fits", `() => {
  const [canvas] = inPanel(".surface canvas"), [{ offsetWidth }] = inPanel(".viewport");
  return offsetWidth <= innerWidth && canvas.width === Math.floor(offsetWidth * Math.min(2, devicePixelRatio)) && Math.abs(canvas.clientWidth - offsetWidth) < 2;
}`)
}

// find waits until the screen shows a patch of the colour, and returns the middle of what is in view of it.
func (u *panelUser) find(colour string) proto.Point {
	u.t.Helper()
	return u.point("the screen shows "+colour, `async colour => {
  await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  const [canvas] = inPanel(".surface canvas"), [frame] = inPanel(".viewport").map(v => v.getBoundingClientRect());
  const box = canvas.getBoundingClientRect(), wanted = colour.split(",");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let n = 0, sumX = 0, sumY = 0;
  for (let y = 0; y < canvas.height; y += 4) for (let x = 0; x < canvas.width; x += 4) {
    const left = box.x + x / canvas.width * box.width, top = box.y + y / canvas.height * box.height;
    if (left < frame.left || left > frame.right || top < frame.top || top > frame.bottom) continue;
    if (wanted.every((part, i) => Math.abs(data[(y * canvas.width + x) * 4 + i] - part) < 12)) { n++; sumX += left; sumY += top }
  }
  return n > 200 && { x: sumX / n, y: sumY / n };
}`, colour)
}

func (u *panelUser) takeControl() {
	u.t.Helper()
	u.press("Take control")
	u.awaitStatus("controlling")
}

func (u *panelUser) awaitHandedBack() {
	u.t.Helper()
	u.until("the hand-back is over", `() => inPanel("button:enabled").some(b => b.textContent === "Take control")`)
}

// Modifiers, as CDP counts them.
const (
	withAlt = 1 << iota
	withControl
	withMeta
	withShift
)

func (u *panelUser) typeKeys(text string) {
	u.t.Helper()
	for _, character := range text {
		u.key(string(character), "KeyQ", 0)
	}
}

// picture saves screenshots, light and dark, into the folder COMPUTERS_TEST_PICTURES, if that is set.
func (u *panelUser) picture(name string) {
	folder := os.Getenv("COMPUTERS_TEST_PICTURES")
	if folder == "" {
		return
	}
	u.inEachScheme(func(scheme string) { u.screenshot(filepath.Join(folder, name+"-"+scheme+".png")) })
}

// expectAccessible runs axe-core on the page, light and dark.
func (u *panelUser) expectAccessible() {
	u.t.Helper()
	if !u.MustEval(`() => !!window.axe`).Bool() {
		source, err := os.ReadFile(harness.Installed("axe-core", "axe.min.js"))
		if err != nil {
			testenv.Missing(u.t, "axe-core: %v", err)
		}
		u.load(string(source))
	}
	u.inEachScheme(func(scheme string) {
		faults := u.MustEval(`async () => (await axe.run({ preload: false })).violations.map(v => v.id + ": " + v.nodes.map(n => n.html + n.failureSummary)).join("\n")`).Str()
		if faults != "" {
			u.t.Errorf("axe-core finds, in %s: %s", scheme, faults)
		}
	})
}

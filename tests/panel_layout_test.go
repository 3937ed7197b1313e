package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

func phoneOf(width, height int) panelDevice {
	return panelDevice{width, height, true, onPhone.platform}
}

func inThread(g *harness.Gateway, thread string) *harness.Agent {
	return g.Agent(harness.User, "X-Computer-Room", "!room:localhost", "X-Computer-Thread", thread)
}

// expectLayout takes a device's size, and waits until a script finds no faults there. The panel follows a new size in several steps.
func (u *panelUser) expectLayout(when string, device panelDevice, findFaults string) {
	u.t.Helper()
	u.become(device)
	u.until("the page has its size", `async (width, height) => await new Promise(requestAnimationFrame) && innerWidth === width && innerHeight === height`, device.width, device.height)
	name := fmt.Sprintf("%s-%dx%d", when, device.width, device.height)
	u.picture(name)
	awaitText(u.t, "what is out of reach in "+name, "[]", func() string { return u.MustEval(findFaults).JSON("", "") })
}

// expectReachable hit-tests every control, and wants some of the screen left.
func (u *panelUser) expectReachable(when string, device panelDevice) {
	u.t.Helper()
	u.expectLayout(when, device, `() => unreachable().concat(inPanel(".stage")[0].clientHeight < 70 ? "the screen" : [])`)
}

// This one runs on the newest noVNC, and the others on Debian's.
func TestPanelControlsKeepApart(t *testing.T) {
	t.Parallel()
	inBothBrowsers(t, onPhone, controlsKeepApart)
}

func controlsKeepApart(t *testing.T, open func(address string) *panelUser) {
	noVNC := harness.Installed("novnc")
	if _, err := os.Stat(noVNC); err != nil {
		testenv.Missing(t, "noVNC from npm: %v", err)
	}
	g := harness.Start(t, harness.Config{Computers: "novnc_dir " + noVNC})
	agent := g.Agent(harness.User)
	openForm(t, agent)
	agent.Call("browser_navigate", harness.Args{"url": formURL + "corner.html"})
	agent.Call("computer_request_help", harness.Args{"reason": strings.Repeat("Please sign in. ", 31), "wait_seconds": 0})
	u := open(g.Link(harness.User))
	u.see("Please sign in.")
	inThread(g, "$other").Call("computer_request_help", harness.Args{"reason": "Pay", "wait_seconds": 0})
	u.see("Take this one")
	const name, password = "0,255,0", "255,255,0"
	u.find(name)

	devices := []panelDevice{onDesktop, {700, 500, false, ""}, phoneOf(820, 1100), phoneOf(320, 568), phoneOf(568, 320), phoneOf(740, 360), phoneOf(844, 390), onPhone}
	// At each size, a button's place is remembered, and must be free in the state that the button leads to.
	tour := func(when, button, vacated string) {
		t.Helper()
		for _, side := range []string{"", "open"} {
			u.MustEval(`side => { inPanel(".panel")[0].dataset.side = side }`, side)
			for i, device := range devices {
				u.expectReachable(when+side, device)
				taken := u.MustEval(`(button, vacated, key) => {
  window[button + key] = inPanel(button)[0].getBoundingClientRect();
  return vacated && pressableIn(window[vacated + key]).join();
}`, button, vacated, fmt.Sprint(side, i)).Str()
				if taken != "" {
					t.Errorf("%s at %v: %s is where %s was", when, device, taken, vacated)
				}
			}
		}
		u.MustEval(`() => { delete inPanel(".panel")[0].dataset.side }`)
	}
	tour("watching", ".take", "")
	u.expectAccessible()
	u.takeControl()
	u.find(name) // the page is laid out for the phone
	u.expectAccessible()
	tour("driving", ".resume", ".take")

	// The field stays in view as the keyboard rises, and after a Tab to one that is far away.
	for i, sizes := range [][2]panelDevice{{phoneOf(320, 568), phoneOf(320, 290)}, {onPhone, phoneOf(390, 440)}, {phoneOf(568, 320), phoneOf(568, 140)}, {phoneOf(844, 390), phoneOf(844, 170)}} {
		u.become(sizes[0])
		if i > 0 {
			u.press("Keyboard")
		}
		u.awaitFitted()
		u.clickAt(u.find(name))
		u.press("Keyboard")
		u.expectReachable("typing", sizes[1])
		u.find(name)
	}
	u.press("Tab")
	typed := ""
	testenv.Eventually(t, "the view has followed the typing", func() bool {
		typed += "x"
		u.typeKeys("x")
		awaitForm(t, agent, "password", typed)
		return u.MustEval(`async () => await new Promise(resolve => setTimeout(resolve, 300)) || inPanel(".viewport")[0].scrollTop > 200`).Bool()
	})
	u.find(password)
	u.key("Enter", "Enter", 0)
	u.press("Keyboard")
	u.become(onPhone)
	u.press("Note for the agent")
	agent.Shell("rm -f /tmp/fact-narrow")
	for _, raised := range []panelDevice{phoneOf(844, 170), phoneOf(320, 290)} {
		u.expectReachable("noting", raised)
	}
	// The picture has the new size before the page does, and the field moves with the page.
	awaitForm(t, agent, "narrow", "yes")
	u.awaitFitted()
	u.MustEval(`() => inPanel(".viewport")[0].scrollTo(0, 1000)`)
	// A tap on the site's field takes the keyboard from the note.
	u.clickAt(u.find(password))
	u.MustInsertText("y")
	awaitForm(t, agent, "password", typed+"y")
	u.become(onPhone)
	u.press("Resume agent")
	answer := agent.Call("computer_request_help", harness.Args{"reason": strings.Repeat("Please sign in. ", 31), "wait_seconds": 600})
	harness.Contains(t, answer, "handed back")
	harness.Lacks(t, answer, "note:")
	u.awaitHandedBack()
	tour("back", ".take", ".resume")
}

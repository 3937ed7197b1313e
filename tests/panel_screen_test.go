package tests

import (
	"net/http"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/caddy-computers/caddy-computers/tests/harness"
)

func (u *panelUser) expectSite(origin string) {
	u.t.Helper()
	u.until("the panel names "+origin, `origin => inPanel(".site p")[0].textContent === origin`, origin)
}

func TestPanelTakesNoInputOnThePictureFromBeforeTheFit(t *testing.T) {
	t.Parallel()
	_, agent, u := formUser(t, onDesktop)
	u.find(formText)
	u.MustEval(`() => { window.holdingFrames = true }`)
	u.press("Take control")
	u.until("the fitted picture is on its way", `() => !!window.passFrames`)
	// The panel's timers run in the same queue, so they get their turns on a slow machine too.
	u.MustEval(`async () => { for (let turn = 0; turn < 40; turn++) await new Promise(resolve => setTimeout(resolve, 20)) }`)
	if status := u.MustEval(`() => document.querySelector("computer-panel").state.status`).Str(); status != "waiting" {
		t.Errorf("the panel is %s before the picture has come", status)
	}
	u.until("the old picture stays", `() => inPanel("canvas")[0].getContext("2d").getImageData(0, 0, 1, 1).data[3]`)
	u.until("it is too late to cancel", `() => inPanel(".bar button:disabled").some(b => b.textContent === "Cancel")`)

	// What a user types too early reaches neither the computer nor the page around the panel.
	u.MustEval(`() => { window.keys = 0; addEventListener("keydown", () => keys++) }`)
	u.clickAt(proto.Point{X: 570, Y: 600})
	u.see("came too early")
	u.typeKeys("x")
	u.MustEval(`() => passFrames()`)
	u.awaitStatus("controlling")
	u.typeKeys("y")
	if keys := u.MustEval(`() => keys`).Int(); keys != 0 {
		t.Errorf("the page heard %d of the keys", keys)
	}
	if width := u.MustEval(`() => inPanel("canvas")[0].width`).Int(); width != 1140 {
		t.Errorf("input passes on a picture that is %d wide", width)
	}
	u.clickAt(u.find(formText))
	u.typeKeys("a")
	awaitForm(t, agent, "text", "a")
}

func TestPanelFitsTheScreenToItsDriver(t *testing.T) {
	t.Parallel()
	g, agent, u := formUser(t, onDesktop)
	const home, here = "1280 at 1", "http://localhost:8100"
	window := func(width, height int, scale float64) {
		u.send(proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: scale, Mobile: width < 500})
	}
	// The agent's very next look must find the old shape, with no wait.
	expectShape := func(want string) {
		t.Helper()
		harness.Contains(t, agent.Call("browser_evaluate", harness.Args{"function": "() => `${innerWidth} at ${devicePixelRatio}`"}), want)
	}
	u.expectSite(here)
	watcher := g.Viewer(harness.User)
	watcher.Panel(http.MethodPost, "screen", harness.Args{"width": 400, "height": 400, "scale": 1}).Expect(http.StatusBadRequest)
	awaitForm(t, agent, "shape", home)

	// A request that comes meanwhile moves nothing until the user asks to see it.
	u.takeControl()
	awaitForm(t, agent, "shape", "1140 at 1")
	const place = `() => JSON.stringify(inPanel(".viewport")[0].getBoundingClientRect())`
	before := u.MustEval(place).Str()
	agent.Call("computer_request_help", harness.Args{"reason": "Pay too", "wait_seconds": 0})
	u.expectControl("New request")
	u.picture("new-request")
	if after := u.MustEval(place).Str(); after != before {
		t.Errorf("the screen moved from %s to %s", before, after)
	}
	u.press("New request")
	u.see("Pay too")
	window(1000, 700, 1.5)
	awaitForm(t, agent, "shape", "700 at 1.5")
	u.press("Resume agent")
	u.awaitHandedBack()
	expectShape(home)

	// A size that the agent chose gives way, and comes back. So does the screen after Close.
	agent.Call("browser_resize", harness.Args{"width": 900, "height": 500})
	u.become(onPhone)
	window(390, 780, 3)
	u.takeControl()
	awaitForm(t, agent, "shape", "390 at 2")
	u.awaitFitted()
	u.find(formText)
	u.picture("fitted")
	u.press("Close")
	awaitForm(t, agent, "shape", "900 at 1")
	u.become(onDesktop)

	// The origin is that of the window that has the keys, whatever its page says of itself.
	agent.Write("form/opener.html", `<body style="height: 100vh; background: #ff0" onclick="open('http://127.0.0.1:8100/liar.html', '', 'width=300,height=300')">
<script>(onresize = () => fetch("/shape", { method: "PUT", body: innerWidth + " at " + devicePixelRatio }))()</script>`)
	agent.Write("form/liar.html", `<title>http://localhost:8100</title><body style="height: 100vh; background: #0ff" onclick="window.close()">
<script>window.origin = document.title; document.hasFocus = () => false; Object.defineProperty(document, "hidden", { value: true })</script>`)
	agent.Call("browser_tabs", harness.Args{"action": "new", "url": formURL + "opener.html"})
	u.press("Watch")
	u.takeControl()
	u.clickAt(u.find("255,255,0"))
	u.expectSite("http://127.0.0.1:8100")
	u.clickAt(u.find("0,255,255"))
	u.expectSite(here)

	// Chat, going on with a take that a panel lost, gets the screen that it knows.
	awaitForm(t, agent, "shape", "1140 at 1")
	u.MustReload()
	u.see("A take lost its connection")
	chat := g.Viewer(harness.User)
	_, reply := chat.DialTicket(chat.Ticket())
	reply.Expect(http.StatusSwitchingProtocols)
	chat.Control("take").Expect(http.StatusOK)
	awaitForm(t, agent, "shape", home)
	chat.Panel(http.MethodPost, "screen", harness.Args{"width": 0, "height": 400, "scale": 1}).Expect(http.StatusBadRequest)
	chat.Control("release").Expect(http.StatusOK)

	// Noise takes more than a slow line has, and a quick one gets the quality back.
	agent.Write("form/noise.html", `<canvas width=500 height=400></canvas><script>
const paper = document.querySelector("canvas").getContext("2d"), picture = paper.createImageData(500, 400);
setInterval(() => { for (let i = 0; i < picture.data.length; i++) picture.data[i] = i % 4 === 3 ? 255 : Math.random() * 256; paper.putImageData(picture, 0, 0) }, 300)</script>`)
	u.throttle(200_000, -1)
	u.MustEval(`() => dropStream()`)
	agent.Call("browser_navigate", harness.Args{"url": formURL + "noise.html"})
	u.until("the panel asks for a coarser picture", `() => window.quality === 1`)
	u.throttle(-1, -1)
	u.until("the panel asks for a finer one", `() => window.quality > 1`)
}

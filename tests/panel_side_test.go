package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

func TestPanelActivityIsAFullAccount(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Config{})
	agent, browser := g.Agent(harness.User), harness.UserBrowser(t)
	agent.Write("tall/index.html", `<body style="height: 5000px; background: linear-gradient(gold, teal)"><h1>Tall</h1>`)
	agent.Serve("cd tall; python3 -m http.server 8100", 8100)
	agent.Call("browser_navigate", harness.Args{"url": formURL})
	agent.Call("browser_take_screenshot", harness.Args{"filename": "shots/tall.png", "fullPage": true})
	for i := range 142 {
		agent.Call("filesystem__write_file", harness.Args{"path": fmt.Sprintf("notes/%d", i), "content": "tea"})
	}
	agent.Run("cd shots && ls")
	agent.Run("cd shots && false")
	agent.Call("shell__run_command", harness.Args{"command": "cd . && sleep 600", "timeout": 100})
	agent.Call("filesystem__move_file", harness.Args{"source": "notes", "destination": "old"})
	agent.Call("filesystem__delete_file", harness.Args{"path": "old", "recursive": true})
	job := fromJSON[map[string]string](t, agent.Call("shell__run_command", harness.Args{"command": "sleep 600", "background": true}))["job"]
	agent.Call("shell__read_job", harness.Args{"job": job, "stop": true})

	u := openPanel(t, browser, onDesktop, g.Link(harness.User))
	for _, words := range []string{"Ran ls", "Moved notes to old", "Deleted old and all in it", "Started a job: sleep", "Stopped the job: sleep"} {
		u.see(words)
	}
	failed := u.until("rows have failed", `() => inPanel(".timeline .failed p").map(row => row.textContent).join("|")`)
	if failed != `"Ran sleep, which timed out|Ran false, which ended with exit code 1"` {
		t.Errorf("the failed rows are %s", failed)
	}
	u.see(u.MustEval(`() => new Date().toLocaleDateString(undefined, { month: "short", day: "numeric" })`).Str())
	u.picture("activity")

	u.MustEval(`() => {
  const send = fetch;
  window.fetch = (url, options) => (url.includes("/artifacts/") && !window.mended ? Promise.reject(new Error()) : send(url, options));
}`)
	u.scrollTo(".earlier")
	u.press("Show earlier")
	u.see("Ran mkdir, dirname, cat")
	u.until("each file has one row, and no page is left", `() => inPanel(".timeline p").filter(p => p.textContent.startsWith("Wrote notes/")).length === 142 && !inPanel(".earlier").length`)
	u.see("Saved a screenshot as shots/tall.png")
	u.scrollTo(".picture")
	u.see("The screenshot did not load")
	u.picture("earlier")
	u.MustEval(`() => { window.mended = true }`)
	u.press("Enlarge the screenshot")
	u.until("the picture is enlarged", `() => inPanel("dialog img")[0].width > 3 * inPanel(".picture")[0].clientWidth`)
	u.picture("tall")
	u.MustEval(`() => inPanel("dialog button")[0].click()`)
	u.press("Stop")
	u.press("Stop computer")
	u.awaitStatus("stopped")
	u.until("the picture has stayed", `() => inPanel(".picture img")[0].naturalWidth`)
}

// throttle slows the user's connection, or with -1 frees it.
func (u *panelUser) throttle(down, up float64) {
	u.send(proto.NetworkEnable{})
	u.send(proto.NetworkEmulateNetworkConditions{DownloadThroughput: down, UploadThroughput: up})
}

func TestPanelOpensWhatItListsAndSaysWhatItCannotSend(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Config{})
	agent := g.Agent(harness.User)
	agent.Shell(`mkdir $'d\xe9' && echo latin > $'d\xe9/caf\xe9' && ln -s $'d\xe9' linked && ln -s "$PWD"/linked/caf* absolute && ln -s /etc/passwd outside && head -c 20M /dev/urandom > large`)
	agent.Write("index.html", `<style>label { display: inline-block; width: 300px; height: 300px }</style>
<label style="background: red"><input hidden type="file" webkitdirectory onchange="tell(files[0])"></label>
<label style="background: blue" onclick="showOpenFilePicker().then(([handle]) => handle.getFile()).then(tell)"></label>
<label style="background: magenta"><input hidden type="file"></label>
<label style="background: cyan" onclick="location.replace('?again')"></label>
<script>const tell = async file => fetch("/?" + (file.webkitRelativePath || file.name) + "=" + await file.text())
if (location.search) document.querySelector("[style*=cyan]").style.background = "lime"</script>`)
	agent.Serve("python3 -m http.server 8100 2> /tmp/served.log", 8100)
	agent.Call("browser_navigate", harness.Args{"url": formURL})
	u := openPanel(t, harness.UserBrowser(t), onDesktop, g.Link(harness.User))
	u.press("Files")
	u.MustEval(`() => { HTMLAnchorElement.prototype.click = () => {}; const create = URL.createObjectURL; URL.createObjectURL = blob => create(window.blob = blob) }`)
	download := func(name string) {
		u.MustEval(`() => { window.blob = null }`)
		u.press("Download " + name)
		u.until(name+" is handed to the browser", `async () => await blob.text() === "latin\n"`)
	}
	download("absolute")
	for _, folder := range []string{"linked", "d\ufffd"} {
		u.press("Open " + folder)
		download("caf\ufffd")
		u.press("Parent folder")
	}
	u.until("a link out of the workspace is not offered", `() => inPanel(".rows button:disabled").map(row => row.textContent).join() === "outsideNot a file of the workspace"`)

	u.throttle(200_000, -1)
	u.press("Download large")
	u.press("Download large")
	u.until("one download is under way", `() => inPanel("progress").length === 1 && inPanel("progress")[0].value > 0`)
	u.picture("downloading")
	u.press("Cancel")
	u.until("the download has ended", `() => !inPanel("progress").length`)
	u.throttle(-1, 200_000)

	u.send(proto.PageSetInterceptFileChooserDialog{Enabled: true})
	u.takeControl()
	cancel := func() {
		u.press("Cancel")
		u.until("the request has gone", `() => !inPanel(".upload").length`)
	}
	device := newUserDevice(u)
	file := device.write("album/pages/one.txt", "leaf")
	for _, ask := range []struct{ colour, words, path, got string }{
		{"255,0,0", "asks for a folder", device.path("album"), "album/pages/one.txt=leaf"},
		{"0,0,255", "asks for a file", file, "one.txt=leaf"},
	} {
		u.clickAt(u.find(ask.colour))
		u.see(ask.words)
		picker := u.MustElementByJS(`() => inPanel(".upload")[0].querySelector("input")`)
		u.send(proto.DOMSetFileInputFiles{ObjectID: picker.Object.ObjectID, Files: []string{ask.path}})
		testenv.Eventually(t, "the page has "+ask.got, func() bool { return strings.Contains(agent.Shell("cat /tmp/served.log"), "GET /?"+ask.got) })
		u.until("the request has gone", `() => !inPanel(".upload").length`)
	}
	device.write("dropped/two.txt", "twig")
	u.clickAt(u.find("255,0,0"))
	u.see("asks for a folder")
	u.drop(".stage", device.path("dropped"))
	testenv.Eventually(t, "the page has the dropped folder", func() bool { return strings.Contains(agent.Shell("cat /tmp/served.log"), "GET /?dropped/two.txt=twig") })
	u.until("the request has gone", `() => !inPanel(".upload").length`)
	ask := func() {
		u.clickAt(u.find("255,0,255"))
		u.see("The page asks for a file")
	}
	choose := func(size int) {
		u.MustEval(`size => {
  const picker = inPanel(".upload")[0].querySelector("input"), chosen = new DataTransfer();
  chosen.items.add(new File([new Uint8Array(size)], "chosen"));
  picker.files = chosen.files;
  picker.dispatchEvent(new Event("change"));
}`, size)
	}
	ask()
	choose(30 << 20)
	u.until("the upload is under way", `() => inPanel("progress")[0].value > 0`)
	u.press("Resume agent")
	u.see("still on their way")
	u.picture("uploading")
	cancel()
	ask()
	u.clickAt(u.find("0,255,255"))
	u.find("0,255,0")
	choose(1)
	u.see("the page has changed since it asked")
}

func TestPanelShowsADesktopApp(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "xterm")
	const terminal = "0,255,0"
	g, agent, u := formUser(t, onDesktop)
	agent.Write("term.sh", `exec xterm -bg '#00ff00' -e sh -c 'read -r line; printf %s "$line" > /tmp/fact-typed; sleep 600'`)
	agent.Write("agent-up.json", `{"applications": [{"name": "term", "kind": "gui", "command": "sh term.sh"}]}`)
	workspaces := g.AgentOn("/mcp/orchestration", harness.User)
	workspaces.Call("start_workspace", nil)
	u.takeControl()
	u.press("Apps")
	u.see("main · Running")
	u.press("Show")
	u.find(terminal)
	u.until("the screen has the focus", `() => inPanel(".stage :focus").length`)
	u.typeKeys("tea ")
	u.MustEval(`() => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", "and cake");
  inPanel(".stage :focus")[0].dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}`)
	u.until("the paste is drawn", `() => {
  const [canvas] = inPanel(".surface canvas");
  return canvas.getContext("2d").getImageData(50, 0, 20, 14).data.some((value, i) => i % 4 === 1 && value < 128);
}`)
	u.key("Enter", "Enter", 0)
	awaitForm(t, agent, "typed", "tea and cake")
	u.picture("terminal")

	// The agent can see an app, so it takes no more keys once the warning of that has gone.
	u.MustEval(`() => holdTickets()`)
	u.press("Back to the browser")
	u.until("the keyboard is off", `() => inPanel(".keys:disabled").length`)
	u.MustEval(`() => proceed()`)
	u.find(formText)
	u.until("the screen has the focus", `() => inPanel(".stage :focus").length`)
	u.press("Show")
	u.find(terminal)
	u.until("the screen has the focus", `() => inPanel(".stage :focus").length`)
	u.press("Resume agent")
	u.awaitHandedBack()

	workspaces.Call("stop_workspace", nil)
	u.find(formText)
	workspaces.Call("start_workspace", nil)
	u.find(terminal)

	agent.Call("computer_request_help", harness.Args{"reason": "Sign in", "wait_seconds": 0})
	u.see("Sign in")
	u.takeControl()
	u.find(formText)
}

func (u *panelUser) scrollTo(selector string) {
	u.t.Helper()
	u.until("there is "+selector, `selector => { inPanel(selector)[0].scrollIntoView(); return true }`, selector)
}

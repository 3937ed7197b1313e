package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

// start runs a program, never as root, until the returned function or the benchmark ends.
func start(b testing.TB, cmd *exec.Cmd) (stop func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Getuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	stop = sync.OnceFunc(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
	b.Cleanup(stop)
	return stop
}

func pipe(b testing.TB) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

// stockDisplay is Xvnc with its default tuning, and the workers' X extensions.
type stockDisplay struct{ name, vnc string }

func startDisplay(b testing.TB) stockDisplay {
	ready, number := pipe(b)
	port := harness.FreePort(b)
	cmd := exec.Command(testenv.Program(b, "Xvnc"), "-displayfd", "3", "-geometry", "1280x800", "-depth", "24", "-localhost", "-rfbport", fmt.Sprint(port),
		"-SecurityTypes", "None", "-AlwaysShared", "-nolisten", "tcp", "-nolisten", "unix", "-ac", "-extension", "MIT-SHM", "-extension", "GLX")
	cmd.ExtraFiles = []*os.File{number}
	start(b, cmd)
	number.Close()
	line, err := bufio.NewReader(ready).ReadString('\n')
	if err != nil {
		b.Fatal(err)
	}
	return stockDisplay{name: ":" + strings.TrimSpace(line), vnc: fmt.Sprintf("127.0.0.1:%d", port)}
}

// startWebsockify returns the address of a WebSocket bridge to the display.
func (d stockDisplay) startWebsockify(b testing.TB) string {
	address := fmt.Sprintf("127.0.0.1:%d", harness.FreePort(b))
	cmd := exec.Command("/usr/bin/websockify", address, d.vnc)
	cmd.Dir = "/"
	start(b, cmd)
	testenv.Eventually(b, "websockify listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "ws://" + address
}

// floor is a bare CDP client on a pipe.
type floor struct {
	b        testing.TB
	stop     func()
	commands *os.File
	replies  *bufio.Reader
	session  string
	sent     int
	loaded   bool
}

func startFloor(b testing.TB, display stockDisplay) *floor {
	home, err := os.MkdirTemp("", "floor")
	if err != nil || os.Chmod(home, 0o777) != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { os.RemoveAll(home) })
	theirCommands, commands := pipe(b)
	replies, theirReplies := pipe(b)
	cmd := exec.Command(testenv.Program(b, "chromium"), "--remote-debugging-pipe", "--user-data-dir="+home, "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--password-store=basic",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,800", "--window-position=0,0", "about:blank")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "TMPDIR=" + home, "PATH=/usr/bin:/bin", "DISPLAY=" + display.name}
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	f := &floor{b: b, stop: start(b, cmd), commands: commands, replies: bufio.NewReaderSize(replies, 1<<16)}
	theirReplies.Close()

	var target string
	for target == "" {
		var list struct {
			TargetInfos []struct{ Type, TargetID string }
		}
		f.call("Target.getTargets", nil, &list)
		for _, info := range list.TargetInfos {
			if info.Type == "page" {
				target = info.TargetID
			}
		}
		if target == "" {
			time.Sleep(10 * time.Millisecond)
		}
	}
	var attached struct{ SessionID string }
	f.call("Target.attachToTarget", harness.Args{"targetId": target, "flatten": true}, &attached)
	f.session = attached.SessionID
	f.call("Page.enable", nil, nil)
	return f
}

func (f *floor) send(method string, params harness.Args) {
	f.sent++
	message := harness.Args{"id": f.sent, "method": method}
	if params != nil {
		message["params"] = params
	}
	if f.session != "" {
		message["sessionId"] = f.session
	}
	encoded, _ := json.Marshal(message)
	if _, err := f.commands.Write(append(encoded, 0)); err != nil {
		f.b.Fatal(err)
	}
}

// receive reads one message, and returns its id.
func (f *floor) receive(result any) int {
	line, err := f.replies.ReadBytes(0)
	if err != nil {
		f.b.Fatal(err)
	}
	message := struct {
		ID     int
		Method string
		Result any
		Error  *struct{ Message string }
	}{Result: result}
	if err := json.Unmarshal(line[:len(line)-1], &message); err != nil || message.Error != nil {
		f.b.Fatal(err, message.Error)
	}
	f.loaded = f.loaded || message.Method == "Page.loadEventFired"
	return message.ID
}

func (f *floor) call(method string, params harness.Args, result any) {
	for f.send(method, params); f.receive(result) != f.sent; {
	}
}

func (f *floor) evaluate(expression string, value any) {
	result := struct{ Result struct{ Value any } }{}
	result.Result.Value = value
	f.call("Runtime.evaluate", harness.Args{"expression": expression, "returnByValue": true, "awaitPromise": true}, &result)
}

func (f *floor) open(url string) {
	f.call("Page.navigate", harness.Args{"url": url}, nil)
	for f.loaded = false; !f.loaded; {
		f.receive(nil)
	}
}

// click presses "Add one", and waits two frames.
func (f *floor) click() {
	var point [2]float64
	f.evaluate("(r => [r.x + 5, r.y + 5])(add.getBoundingClientRect())", &point)
	event := func(kind, button string) harness.Args {
		return harness.Args{"type": kind, "x": point[0], "y": point[1], "button": button, "clickCount": 1}
	}
	f.send("Input.dispatchMouseEvent", event("mouseMoved", "none"))
	f.send("Input.dispatchMouseEvent", event("mousePressed", "left"))
	f.call("Input.dispatchMouseEvent", event("mouseReleased", "left"), nil)
	f.awaitTwoFrames()
}

// typeKeys replaces the text of "Name" by a key for each character, and waits two frames.
func (f *floor) typeKeys(text string) {
	f.evaluate("who.focus(); who.select()", nil)
	for _, character := range text {
		f.send("Input.dispatchKeyEvent", harness.Args{"type": "keyDown", "key": string(character), "text": string(character)})
		f.call("Input.dispatchKeyEvent", harness.Args{"type": "keyUp", "key": string(character)}, nil)
	}
	f.awaitTwoFrames()
}

func (f *floor) awaitTwoFrames() {
	f.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))", nil)
}

package bench

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/tests/dockertest"
	"github.com/caddy-computers/caddy-computers/tests/harness"
	"github.com/caddy-computers/caddy-computers/workerimage/rfb/rfbtest"
)

var (
	//go:embed pages
	pages embed.FS
	//go:embed walk.js
	walk string
)

// contender is a gateway on one backend.
type contender struct {
	name string
	*harness.Agent
	gateway *harness.Gateway
}

var backends = map[string]func(testing.TB) harness.Backend{
	"local": harness.Local, "docker": harness.Docker, "docker-exec": harness.DockerExec, "docker-volumes": dockerOnVolumes,
}

// dockerOnVolumes has the engine copy the image's programs and libraries to volumes,
// which shows how much of a start is the storage driver's. A copy of the fonts would make their cache stale.
func dockerOnVolumes(b testing.TB) harness.Backend {
	backend, mounts := harness.Docker(b), ""
	for _, folder := range []string{"/usr/bin", "/usr/lib"} {
		volume := dockertest.Unique("bench")
		b.Cleanup(func() { _, _ = dockertest.Try("volume", "rm", volume) })
		dockertest.Run(b, "run", "--rm", "--network=none", "--volume", volume+":"+folder, dockertest.WorkerImage(b), "version")
		mounts += fmt.Sprintf("mount %s %s\n", volume, folder)
	}
	block := backend.Block
	backend.Block = func(more string) string { return block(mounts + more) }
	return backend
}

// setUp serves the pages, and starts a gateway for each backend in BENCH_BACKENDS, or else in usual.
func setUp(b *testing.B, usual string, options ...string) (base string, ours []contender) {
	site := httptest.NewServer(http.FileServerFS(pages))
	b.Cleanup(site.Close)
	if _, err := dockertest.Try("version"); err != nil {
		b.Log("no Docker engine answers, so the usual backends are only local")
		usual = "local"
	}
	for _, name := range strings.Fields(cmp.Or(os.Getenv("BENCH_BACKENDS"), usual)) {
		if backends[name] == nil {
			b.Fatalf("BENCH_BACKENDS names %q; choose among %s", name, slices.Sorted(maps.Keys(backends)))
		}
		g := harness.Start(b, harness.Config{
			Backend:   backends[name](b),
			Computers: strings.Join(options, "\n"),
			Grants:    "allow_users " + harness.User,
			Agent:     fmt.Sprintf("host_ports %d\nbrowser {\nmax_reply_chars 10000000\n}", site.Listener.Addr().(*net.TCPAddr).Port),
		})
		ours = append(ours, contender{name, g.Agent(harness.User), g})
	}
	return site.URL + "/pages/", ours
}

func names(first []string, contenders []contender) []string {
	for _, c := range contenders {
		first = append(first, c.name)
	}
	return first
}

func each[T any](first T, contenders []contender, of func(contender) T) []T {
	all := []T{first}
	for _, c := range contenders {
		all = append(all, of(c))
	}
	return all
}

func BenchmarkColdStart(b *testing.B) {
	base, ours := setUp(b, "local docker docker-exec docker-volumes")
	display := startDisplay(b)
	t := newTable("Cold start", names([]string{"floor"}, ours)...)
	defer t.out.Flush()
	t.race("nothing running to the form loaded", "1.3x local, 1.8x Docker", 7, each(func() time.Duration {
		began := time.Now()
		f := startFloor(b, display)
		defer f.stop()
		f.open(base + "form.html")
		return time.Since(began)
	}, ours, func(c contender) func() time.Duration {
		return func() time.Duration {
			defer c.gateway.MustCommand("delete", "--user", harness.User, "--yes")
			return timed(func() { c.Call("browser_navigate", harness.Args{"url": base + "form.html"}) })()
		}
	})...)
}

func BenchmarkActions(b *testing.B) {
	base, contenders := setUp(b, "local docker docker-exec")
	f := startFloor(b, startDisplay(b))
	t := newTable("Actions", names([]string{"floor"}, contenders)...)
	defer t.out.Flush()
	race := func(name, target string, runs int, floor func(), tool string, args func(contender) harness.Args) {
		t.race(name, target, runs, each(timed(floor), contenders, func(c contender) func() time.Duration {
			arguments := args(c)
			return timed(func() { c.Call(tool, arguments) })
		})...)
	}
	none := harness.Args{}
	same := func(args harness.Args) func(contender) harness.Args {
		return func(contender) harness.Args { return args }
	}
	open := func(page string) {
		f.open(base + page)
		for _, c := range contenders {
			c.Call("browser_navigate", harness.Args{"url": base + page})
		}
		time.Sleep(3 * time.Second) // a browser goes on working for a while after a load
	}
	ref := func(c contender, start string) string { return harness.Ref(b, c.Call("browser_snapshot", none), start) }

	open("form.html")
	race("a call that asks the page nothing", "", 21, func() { f.call("Browser.getVersion", nil, nil) }, "browser_console_messages", same(none))
	race("navigate to the form", "1.25x", 41, func() { f.open(base + "form.html") }, "browser_navigate", same(harness.Args{"url": base + "form.html"}))
	race("click a button", "1.25x", 41, f.click, "browser_click", func(c contender) harness.Args { return harness.Args{"target": ref(c, `button "Add one"`)} })
	race("replace a field's text", "3x", 41, func() {
		f.evaluate("who.focus(); who.select()", nil)
		f.call("Input.insertText", harness.Args{"text": "Twelve chars"}, nil)
	}, "browser_type", func(c contender) harness.Args {
		return harness.Args{"target": ref(c, `textbox "Name"`), "text": "Twelve chars"}
	})
	race("JPEG of the viewport", "1.05x", 41, func() {
		f.call("Page.captureScreenshot", harness.Args{"format": "jpeg", "optimizeForSpeed": true}, nil)
	}, "browser_take_screenshot", same(harness.Args{"type": "jpeg"}))
	t.note("memory of computer-agent", "30 MB", each("", contenders, func(c contender) string {
		return fmt.Sprintf("%.1f MB", float64(harness.Memory(c.agentPID(), "Rss"))/1e6)
	})...)
	open("listening.html")
	race("replace a field's text where the page listens for keys", "", 21, func() { f.typeKeys("Twelve chars") }, "browser_type", func(c contender) harness.Args {
		return harness.Args{"target": ref(c, `textbox "Name"`), "text": "Twelve chars"}
	})
	for _, rows := range []int{500, 5000, 20000} {
		open(fmt.Sprintf("table.html?rows=%d", rows))
		race(fmt.Sprintf("whole snapshot of %d rows", rows), "4x", min(15, 75000/rows), func() { f.evaluate(walk, nil) }, "browser_snapshot", same(none))
		if rows == 500 {
			t.note("size of that snapshot", "65 KB", each("", contenders, func(c contender) string {
				snapshot := c.Call("browser_snapshot", none)
				harness.Contains(b, snapshot, "P-499", "Part number 499", "Buy 499")
				return fmt.Sprintf("%.1f KB", float64(len(snapshot))/1e3)
			})...)
		}
	}
	t.note("list of browser tools", "22 KB", each("", contenders, func(c contender) string {
		list, err := c.ListTools(b.Context(), nil)
		if err != nil {
			b.Fatal(err)
		}
		tools := slices.DeleteFunc(list.Tools, func(tool *mcp.Tool) bool { return !strings.HasPrefix(tool.Name, "browser_") })
		encoded, _ := json.Marshal(tools)
		return fmt.Sprintf("%.1f KB, %d tools", float64(len(encoded))/1e3, len(tools))
	})...)
}

func (c contender) agentPID() int {
	return c.gateway.Config.Backend.AgentPID(c.gateway.Computer(harness.User))
}

func (c contender) processes() []int { return append(harness.Descendants(c.agentPID()), c.agentPID()) }

func sum(pids []int, of func(pid int) int64) (total int64) {
	for _, pid := range pids {
		total += of(pid)
	}
	return total
}

// megabytes adds up one kind of the processes' memory.
func megabytes(pids []int, kind string) float64 {
	return float64(sum(pids, func(pid int) int64 { return harness.Memory(pid, kind) })) / 1e6
}

func BenchmarkStream(b *testing.B) {
	base, ours := setUp(b, "local docker docker-exec")
	display := startDisplay(b)
	startFloor(b, display).open(base + "flip.html")
	direct, err := net.Dial("tcp", display.vnc)
	socket, _, socketErr := websocket.Dial(b.Context(), display.startWebsockify(b), &websocket.DialOptions{Subprotocols: []string{"binary"}})
	if err := errors.Join(err, socketErr); err != nil {
		b.Fatal(err)
	}
	conns := []net.Conn{direct, websocket.NetConn(b.Context(), socket, websocket.MessageBinary)}
	for _, c := range ours {
		c.Call("browser_navigate", harness.Args{"url": base + "flip.html"})
	}
	for _, c := range ours {
		session := c.gateway.Viewer(harness.User)
		socket, reply := session.DialTicket(session.Ticket())
		reply.Expect(http.StatusSwitchingProtocols)
		session.Control("take").Expect(http.StatusOK)
		conns = append(conns, websocket.NetConn(b.Context(), socket, websocket.MessageBinary))
	}
	var viewers []*rfbtest.Client
	for _, conn := range conns {
		viewer, err := rfbtest.Connect(conn)
		if err != nil {
			b.Fatal(err)
		}
		viewers = append(viewers, viewer)
	}
	time.Sleep(3 * time.Second) // a browser goes on working for a while after a load

	var presses, frames []func() time.Duration
	for _, viewer := range viewers {
		lit := func(picture *image.RGBA, err error) bool {
			if err != nil {
				b.Fatal(err)
			}
			return picture.RGBAAt(100, 220).R > 128
		}
		if err := viewer.Click(600, 500); err != nil {
			b.Fatal(err)
		}
		frames = append(frames, timed(func() { lit(viewer.Frame()) }))
		presses = append(presses, func() time.Duration {
			before := lit(viewer.Frame())
			time.Sleep(50*time.Millisecond + rand.N(frame))
			return timed(func() {
				for err := viewer.Press('a'); err == nil && lit(viewer.Update()) == before; {
				}
			})()
		})
	}
	t := newTable("Stream", names([]string{"stock Xvnc", "websockify"}, ours)...)
	defer t.out.Flush()
	t.race("key press to changed pixel", "stock Xvnc's", 31, presses...)
	t.race("a whole raw frame", "websockify's", 31, frames...)
}

func BenchmarkIdle(b *testing.B) {
	const window = 15 * time.Second
	base, ours := setUp(b, "local docker docker-exec", fmt.Sprint("doze_after ", 2*window+5*time.Second))
	t := newTable("An idle computer: memory with shared pages divided (mapped files), processor", names(nil, ours)...)
	defer t.out.Flush()
	measure := func(name, target string) {
		time.Sleep(window)
		before := each(0, ours, func(c contender) int64 { return sum(c.processes(), harness.CPUTicks) })
		time.Sleep(window)
		var cells []string
		for i, c := range ours {
			pids := c.processes()
			busy := float64(sum(pids, harness.CPUTicks)-before[i+1]) / window.Seconds()
			cells = append(cells, fmt.Sprintf("%.0f MB (%.0f), %.1f%% of a core", megabytes(pids, "Pss"), megabytes(pids, "Pss_File"), busy))
		}
		t.note(name, target, cells...)
	}
	call := func(tool string, args harness.Args) {
		for _, c := range ours {
			c.Call(tool, args)
		}
	}
	call("browser_navigate", harness.Args{"url": base + "form.html"})
	measure("with one page", "300 MB")
	measure("resting, its page only read", "100 MB")
	call("browser_type", harness.Args{"target": "#who", "text": "Half a name"})
	time.Sleep(2 * window)
	measure("resting, its page typed in", "100 MB")
	if i := slices.IndexFunc(ours, func(c contender) bool { return c.name == "docker" }); i >= 0 {
		size, _ := exec.Command("docker", "image", "ls", "--format", "{{.Size}}", dockertest.WorkerImage(b)).Output()
		cells := make([]string, len(ours))
		cells[i] = strings.TrimSpace(string(size))
		t.note("image", "0.8 GB", cells...)
	}
}

package tests

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/egress"
	"github.com/caddy-computers/caddy-computers/internal/harness"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/workerimage/rfb/rfbtest"
)

// chaos is one computer, and what has been acknowledged to survive on it.
type chaos struct {
	*harness.Gateway
	t       *testing.T
	random  *rand.Rand
	link    string
	cookies []string
	files   []string
}

// kill ends those processes of the worker that have this name and are wanted.
func (c *chaos) kill(name string, wanted func(commandLine string) bool) {
	for _, pid := range harness.Descendants(c.Config.Backend.AgentPID(c.Computer(harness.User))) {
		if commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); harness.Command(pid) == name && wanted(string(commandLine)) {
			_ = harness.KillProcess(pid)
		}
	}
}

func (c *chaos) faults() map[string]func() {
	return map[string]func(){
		"the renderers die": func() {
			c.kill("chromium", func(line string) bool { return strings.Contains(line, "--type=renderer") })
		},
		"Chromium dies":   func() { c.kill("chromium", func(line string) bool { return !strings.Contains(line, "--type=") }) },
		"Xvnc dies":       func() { c.kill("Xvnc", func(string) bool { return true }) },
		"the agent dies":  func() { _ = harness.KillProcess(c.Config.Backend.AgentPID(c.Computer(harness.User))) },
		"the worker dies": func() { _ = c.Config.Backend.Kill(c.Computer(harness.User)) },
		"Caddy reloads":   func() { c.MustReload(func(*harness.Config) {}) },
		"Caddy dies": func() {
			c.Kill()
			c.Run()
		},
	}
}

// insist repeats a call, each failure of which must say something, until it works.
func (c *chaos) insist(agent *harness.Agent, tool string, args harness.Args) (text string) {
	c.t.Helper()
	testenv.Eventually(c.t, tool+" works again", func() bool {
		result := agent.Try(tool, args)
		if text = result.Text; result.IsError {
			c.t.Logf("  %s: %.200s", tool, text)
			if len(text) < 20 {
				c.t.Errorf("%s failed without saying why", tool)
			}
			time.Sleep(200 * time.Millisecond)
		}
		return !result.IsError
	})
	return text
}

// recover checks all that must hold after a fault, and leaves the site open.
func (c *chaos) recover() *harness.Agent {
	agent := c.Agent(harness.User)
	harness.Contains(c.t, c.insist(agent, "shell__run_command", harness.Args{"command": "ls"}), c.files...)
	agent.StartSite()
	c.insist(agent, "browser_navigate", harness.Args{"url": harness.SiteURL})
	harness.Contains(c.t, c.insist(agent, "browser_evaluate", harness.Args{"function": "() => document.cookie"}), c.cookies...)
	return agent
}

func (c *chaos) round(number int, fault func()) {
	agent, name := c.recover(), fmt.Sprintf("round%dx", number)
	// Any key that reaches the page leaves a lasting cookie.
	agent.Call("browser_evaluate", harness.Args{"function": `() => {
		document.cookie = "` + name + `=1; max-age=86400"; onkeydown = () => { document.cookie = "intruder=1; max-age=86400" } }`})
	holder, watcher := c.ViewerOf(c.SignIn(c.link)), c.ViewerOf(c.SignIn(c.link))
	screen, watching := holder.Watch(), watcher.Watch()
	holder.Control("take").Expect(http.StatusOK)
	holder.Control("release").Expect(http.StatusOK)
	screen.AwaitEnd()
	c.cookies = append(c.cookies, name)

	screen = holder.Watch()
	steps := []func(i int){
		func(int) { agent.Try("browser_click", harness.Args{"target": "body"}) },
		func(int) { _ = watching.Press(rfbtest.Enter) },
		func(i int) {
			if file := fmt.Sprint(name, i, "x"); !agent.Try("filesystem__write_file", harness.Args{"path": file, "content": "text"}).IsError {
				c.files = append(c.files, file)
			}
		},
		func(int) { agent.Try("browser_snapshot", nil) },
	}
	takeAt, releaseAt, faultAt := c.random.IntN(20), c.random.IntN(30), c.random.IntN(20)
	delay, due, done := time.Duration(c.random.IntN(20))*time.Millisecond, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for i := range 24 {
			if i == faultAt {
				close(due)
			}
			if steps[i%len(steps)](i); i == takeAt {
				holder.Control("take")
			} else if i == releaseAt {
				holder.Control("release")
			}
		}
	}()
	<-due
	time.Sleep(delay) // the random moment within a step
	fault()
	<-done
	// A user who leaves without a word must not lock the agent out.
	screen.Close()
	watching.Close()
	harness.Lacks(c.t, c.recover().Call("browser_evaluate", harness.Args{"function": "() => document.cookie"}), "intruder")
}

// `make soak` sets SOAK_PASSES and SOAK_SEED. A pass has each fault once.
func TestFaultsAtRandomMomentsLoseNothing(t *testing.T) {
	passes, _ := strconv.Atoi(cmp.Or(os.Getenv("SOAK_PASSES"), "1"))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("SOAK_SEED"), "1"), 10, 64)
	harness.EachBackend(t, func(t *testing.T, backend harness.Backend) {
		c := &chaos{Gateway: harness.Start(t, harness.Config{Backend: backend, Computers: noQuotas}), t: t, random: rand.New(rand.NewPCG(seed, 0))}
		c.link = c.LinkToken(harness.User)
		faults := c.faults()
		order := slices.Repeat(slices.Sorted(maps.Keys(faults)), passes)
		c.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for number, name := range order {
			t.Logf("seed %d, round %d: %s", seed, number, name)
			c.round(number, faults[name])
		}

		processes := harness.Descendants(backend.AgentPID(c.Computer(harness.User)))
		if displays := slices.DeleteFunc(slices.Clone(processes), func(pid int) bool { return harness.Command(pid) != "Xvnc" }); len(displays) != 1 {
			t.Errorf("%d displays run", len(displays))
		}
		c.MustCommand("stop", "--user", harness.User)
		if backend.Running(c.Computer(harness.User)) || len(harness.Children(c.PID())) > 0 {
			t.Error("something outlived the stop")
		}
	})
}

func TestFullStorageSaysSoAndLosesNothing(t *testing.T) {
	backend := harness.Local(t)
	dataDir := strings.Fields(backend.Block(""))[4]
	if err := syscall.Mount("tmpfs", dataDir, "tmpfs", 0, "size=64m"); err != nil {
		testenv.Missing(t, "a small file system needs root: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dataDir, syscall.MNT_DETACH) })
	g := harness.Start(t, harness.Config{Backend: backend})
	agent := g.Agent(harness.User)
	agent.Shell("echo precious >kept; ! cat /dev/zero >filler")
	harness.Contains(t, agent.Fail("filesystem__write_file", harness.Args{"path": "kept", "content": "replaced"}), "no space")

	// A full computer must still start, or nobody could make room in it.
	g.MustCommand("stop", "--user", harness.User)
	if got := agent.Shell("rm filler; cat kept"); got != "precious" {
		t.Fatalf("the file holds %q", got)
	}
	harness.Contains(t, agent.OpenSite(), "Sign in")
}

// stallingProxy forwards connections to a Unix socket, and holds their bytes back while locked.
func stallingProxy(t *testing.T, socket string, stall *sync.RWMutex) (address string) {
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "proxy"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if engine, err := net.Dial("unix", socket); err == nil {
				go egress.Splice(&stallingConn{UnixConn: client.(*net.UnixConn), stall: stall}, engine)
			}
		}
	}()
	return "unix://" + listener.Addr().String()
}

// stallingConn holds API requests back. A connection that has become a worker's stream is not one.
type stallingConn struct {
	*net.UnixConn
	stall    *sync.RWMutex
	upgraded bool
}

func (c *stallingConn) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, struct{ io.Reader }{c}) }

func (c *stallingConn) Read(buffer []byte) (int, error) {
	n, err := c.UnixConn.Read(buffer)
	if c.upgraded = c.upgraded || strings.Contains(string(buffer[:n]), "Upgrade: tcp"); !c.upgraded {
		c.stall.RLock()
		defer c.stall.RUnlock()
	}
	return n, err
}

func TestAStalledEngineHoldsUpOnlyNewComputers(t *testing.T) {
	backend := harness.Docker(t)
	host := mustRun(t, ".", nil, "docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
	var stall sync.RWMutex
	g := harness.Start(t, harness.Config{Backend: backend, InBackend: "host " + stallingProxy(t, strings.TrimPrefix(strings.TrimSpace(host), "unix://"), &stall)})
	agent, newcomer := g.Agent(harness.User), g.Agent("test:two")
	agent.Shell("touch /tmp/same-worker")

	stall.Lock()
	resume := sync.OnceFunc(stall.Unlock)
	defer resume()
	waiting := newcomer.Begin("shell__run_command", harness.Args{"command": "echo started"})
	g.MustReload(func(*harness.Config) {}) // so that nothing is known of the image any more
	agent.Shell("test -e /tmp/same-worker")
	g.Viewer(harness.User).Watch()
	if len(waiting) > 0 {
		t.Fatalf("the engine was not stalled: %s", (<-waiting).Text)
	}
	resume()
	harness.Contains(t, (<-waiting).Text, "started")
}

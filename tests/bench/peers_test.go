package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

// product is one way to drive a browser. Its targets are what ref captures in its snapshot.
type product struct {
	name string
	// reset leaves no browser running, and the product ready for a call.
	reset    func()
	open     func(url string)
	snapshot func() string
	ref      string
	click    func(ref string)
	fill     func(ref, text string)
	jpeg     func()
	// processes are all that serve this one browser.
	processes func() []int
}

// peerSetting is where a peer runs: on a display and in a home of its own, with no way off this machine.
type peerSetting struct {
	b     testing.TB
	home  string
	env   []string
	flags []string
}

func newPeerSetting(b testing.TB) peerSetting {
	if _, err := os.Stat(harness.Installed("peers", "bin", "node")); err != nil {
		testenv.Unavailable(b, "the peers are not installed; `make bench` does that, with Node.js 22 or micromamba")
	}
	home, err := os.MkdirTemp("", "peer") // short, for its sockets
	testenv.Must(b, err)
	b.Cleanup(func() { os.RemoveAll(home) })
	s := peerSetting{b, home, []string{
		"HOME=" + home, "TMPDIR=" + home, "PATH=/usr/bin:/bin", "DISPLAY=" + startDisplay(b).name,
		"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS=1", "CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS=1",
	}, []string{"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost", "--window-size=1280,800", "--window-position=0,0"}}
	if os.Getuid() == 0 {
		s.flags = append(s.flags, "--no-sandbox") // Chromium has none for root
	}
	return s
}

func (s peerSetting) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.home, s.env
	return cmd
}

// processes returns those that run in the peer's home, and all that they have started.
func (s peerSetting) processes() (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd") // the pattern is well formed
	for _, link := range links {
		if dir, _ := os.Readlink(link); dir == s.home {
			pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
			pids = append(append(pids, pid), harness.Descendants(pid)...)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// server returns a way to call a stdio MCP server, and one to start it afresh.
func (s peerSetting) server(name string, args ...string) (call func(string, harness.Args) string, reset func()) {
	var agent *harness.Agent
	return func(tool string, arguments harness.Args) string { return agent.Call(tool, arguments) }, func() {
		if agent != nil {
			_ = agent.Close()
		}
		cmd := s.command(harness.Installed("peers", "bin", "node"), append([]string{harness.Installed("peers", "node_modules", ".bin", name)}, args...)...)
		agent = harness.Connect(s.b, &mcp.CommandTransport{Command: cmd}, nil, "")
	}
}

func withPlaywrightTools(name string, call func(string, harness.Args) string, reset func(), processes func() []int) product {
	return product{
		name: name, reset: reset, processes: processes, ref: `%s[^\n]*\[ref=(\w+)\]`,
		open:     func(url string) { call("browser_navigate", harness.Args{"url": url}) },
		snapshot: func() string { return call("browser_snapshot", harness.Args{}) },
		click:    func(ref string) { call("browser_click", harness.Args{"target": ref}) },
		fill:     func(ref, text string) { call("browser_type", harness.Args{"target": ref, "text": text}) },
		jpeg:     func() { call("browser_take_screenshot", harness.Args{"type": "jpeg"}) },
	}
}

func (s peerSetting) playwrightServer(more ...string) (call func(string, harness.Args) string, reset func()) {
	config := filepath.Join(s.home, "config.json")
	testenv.Must(s.b, os.WriteFile(config, fmt.Appendf(nil, `{"browser": {"launchOptions": {"args": ["%s"]}}}`, strings.Join(s.flags, `", "`)), 0o600))
	return s.server("playwright-mcp", append(more, "--config", config, "--isolated", "--executable-path", testenv.Program(s.b, "chromium"))...)
}

func playwrightMCP(s peerSetting) product {
	call, reset := s.playwrightServer()
	return withPlaywrightTools("playwright-mcp", call, reset, s.processes)
}

func devToolsMCP(s peerSetting) product {
	args := []string{"--isolated", "--no-page-id-routing", "--no-usage-statistics", "--no-performance-crux", "--executablePath", testenv.Program(s.b, "chromium")}
	for _, flag := range s.flags {
		args = append(args, "--chromeArg="+flag)
	}
	call, reset := s.server("chrome-devtools-mcp", args...)
	return product{
		name: "chrome-devtools-mcp", reset: reset, processes: s.processes, ref: `uid=(\S+) %s`,
		open:     func(url string) { call("navigate_page", harness.Args{"type": "url", "url": url}) },
		snapshot: func() string { return call("take_snapshot", harness.Args{}) },
		click:    func(ref string) { call("click", harness.Args{"uid": ref}) },
		fill:     func(ref, text string) { call("fill", harness.Args{"uid": ref, "value": text}) },
		jpeg:     func() { call("take_screenshot", harness.Args{"format": "jpeg"}) },
	}
}

// agentBrowser is driven by its own command, without the Node.js wrapper, which only makes that executable.
func agentBrowser(s peerSetting) product {
	bin := harness.Installed("peers", "node_modules", "agent-browser", "bin")
	testenv.Must(s.b, s.command(harness.Installed("peers", "bin", "node"), filepath.Join(bin, "agent-browser.js"), "--version").Run())
	s.env = append(s.env, "AGENT_BROWSER_HEADED=1", "AGENT_BROWSER_IDLE_TIMEOUT_MS=600000",
		"AGENT_BROWSER_EXECUTABLE_PATH="+testenv.Program(s.b, "chromium"), "AGENT_BROWSER_ARGS="+strings.Join(s.flags, "\n"))
	run := func(args ...string) string {
		output, err := s.command(filepath.Join(bin, "agent-browser-linux-"+strings.Replace(runtime.GOARCH, "amd64", "x64", 1)), args...).CombinedOutput()
		if err != nil {
			s.b.Fatalf("agent-browser %s: %v: %.2000s", args, err, output)
		}
		return string(output)
	}
	s.b.Cleanup(func() { run("close") })
	return product{
		name: "agent-browser", reset: func() { run("close") }, processes: s.processes, ref: `%s[^\n]*ref=(\w+)`,
		open:     func(url string) { run("open", url) },
		snapshot: func() string { return run("snapshot") },
		click:    func(ref string) { run("click", "@"+ref) },
		fill:     func(ref, text string) { run("fill", "@"+ref, text) },
		jpeg:     func() { run("screenshot", "--screenshot-format", "jpeg", filepath.Join(s.home, "shot.jpg")) },
	}
}

func asProduct(c contender) product {
	return withPlaywrightTools("ours, "+c.name, c.Call, func() { _, _ = c.gateway.Command("delete", "--user", harness.User, "--yes") }, c.processes)
}

func BenchmarkPeers(b *testing.B) {
	base, ours := setUp(b, "local docker")
	products := []product{playwrightMCP(newPeerSetting(b)), devToolsMCP(newPeerSetting(b)), agentBrowser(newPeerSetting(b))}
	peers := len(products)
	for _, c := range ours {
		products = append(products, asProduct(c))
	}
	var columns []string
	for _, p := range products {
		columns = append(columns, p.name)
	}
	t := newTable("Beside the peers, as a share of the fastest", columns...)
	t.bases = peers
	defer t.out.Flush()
	race := func(name, target string, runs int, prepare func(product) func() time.Duration) {
		var turns []func() time.Duration
		for _, p := range products {
			turns = append(turns, prepare(p))
		}
		t.race(name, target, runs, turns...)
	}
	cold := func(p product) func() time.Duration {
		return func() time.Duration {
			p.reset()
			time.Sleep(2 * time.Second) // a model's first turn takes longer
			defer time.Sleep(time.Second)
			return timed(func() { p.open(base + "form.html") })()
		}
	}
	race("no browser running to the form loaded", "0.8x", 5, cold)
	for i, c := range ours {
		c.gateway.MustReload(func(config *harness.Config) { config.Agent += "\nstart_ahead" })
		reset := products[peers+i].reset
		products[peers+i].reset = func() {
			reset()
			c.gateway.Agent(harness.User)
		}
	}
	race("the same, with start_ahead", "0.2x", 5, cold)

	time.Sleep(15 * time.Second) // a browser gives back what its start took
	var sizes []string
	for _, p := range products {
		pids := p.processes()
		sizes = append(sizes, fmt.Sprintf("%.0f MB in %d processes", megabytes(pids, "Pss")-megabytes(pids, "Pss_File"), len(pids)))
	}
	t.note("memory with one page, less mapped files", "", sizes...)

	ref := func(p product, line string) string {
		snapshot := p.snapshot()
		found := regexp.MustCompile(fmt.Sprintf(p.ref, line)).FindStringSubmatch(snapshot)
		if found == nil {
			b.Fatalf("%s shows no %s in %.2000s", p.name, line, snapshot)
		}
		return found[1]
	}
	race("navigate to the form", "0.7x", 31, func(p product) func() time.Duration { return timed(func() { p.open(base + "form.html") }) })
	race("click a button", "0.9x", 21, func(p product) func() time.Duration {
		target := ref(p, `button "Add one"`)
		return timed(func() { p.click(target) })
	})
	race("replace a field's text", "0.9x", 31, func(p product) func() time.Duration {
		target := ref(p, `textbox "Name\s?"`)
		return timed(func() { p.fill(target, "Twelve chars") })
	})
	race("click two buttons in turn", "0.9x", 21, func(p product) func() time.Duration {
		target, next := ref(p, `button "Order"`), ref(p, `button "Add one"`)
		return timed(func() {
			p.click(target)
			target, next = next, target
		})
	})
	for _, p := range products {
		harness.Contains(b, p.snapshot(), "Ordered for Twelve chars", "31")
	}
	race("JPEG of the viewport", "0.95x", 31, func(p product) func() time.Duration { return timed(p.jpeg) })
	for _, size := range []struct{ rows, runs int }{{500, 9}, {5000, 1}} {
		race(fmt.Sprintf("whole snapshot of %d rows", size.rows), "0.08x", size.runs, func(p product) func() time.Duration {
			p.open(fmt.Sprintf("%stable.html?rows=%d", base, size.rows))
			time.Sleep(2 * time.Second)
			return timed(func() { harness.Contains(b, p.snapshot(), fmt.Sprint("Buy ", size.rows-1)) })
		})
	}
}

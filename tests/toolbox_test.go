package tests

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/harness"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

// asRuntime calls one of the runtime's HTTP routes.
func asRuntime(t *testing.T, g *harness.Gateway, method, path string, body any) harness.Reply {
	return harness.Request(t, method, g.URL+"/api/computers/"+path, harness.APIKey, body, "X-Computer-User", harness.User)
}

// thirdPartyServer builds mcp-go's example server, which speaks stdio and HTTP.
func thirdPartyServer(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "everything")
	if output, err := exec.Command("go", "build", "-trimpath", "-o", path, "github.com/mark3labs/mcp-go/examples/everything").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	program, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(program)
}

func TestThirdPartyServersWorkThroughMCPAndRecover(t *testing.T) {
	program := thirdPartyServer(t)
	harness.EachBackend(t, func(t *testing.T, backend harness.Backend) {
		g := harness.Start(t, harness.Config{Backend: backend, Agent: "mcp_server piped {\ncommand /computer/workspace/everything\ndeferred\n}\n"})
		var changes, reports atomic.Int64
		agent := harness.Connect(t, g.Transport("/mcp", harness.User), &mcp.ClientOptions{
			ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { reports.Add(1) },
		}, "")
		asRuntime(t, g, http.MethodPut, "files/everything", program).Expect(http.StatusOK)
		agent.Shell("chmod +x everything; cp everything served; ./served -t http >/dev/null 2>&1 & until (: </dev/tcp/127.0.0.1/8080) 2>/dev/null; do sleep 0.05; done")
		if names := agent.ToolNames(); !slices.Contains(names, "piped__status") || slices.Contains(names, "piped__echo") {
			t.Fatalf("a deferred entry offers %v", names)
		}
		before := changes.Load()
		agent.Call("piped__status", harness.Args{"connect": true})
		testenv.Eventually(t, "the client hears of the new tools", func() bool { return changes.Load() > before })

		web := harness.Args{"url": "http://localhost:8080/mcp"}
		harness.Contains(t, asRuntime(t, g, http.MethodPut, "toolbox/web", web).Expect(http.StatusForbidden).Body, "toolbox_api")
		g.MustReload(func(c *harness.Config) { c.Agent += "toolbox_api" })
		asRuntime(t, g, http.MethodPut, "toolbox/web", web).Expect(http.StatusOK)
		asRuntime(t, g, http.MethodPut, "toolbox/web", web).Expect(http.StatusBadRequest)
		for _, namespace := range []string{"piped", "web"} {
			harness.Contains(t, agent.Call(namespace+"__echo", harness.Args{"message": "hello"}), "hello")
		}
		if image := agent.Try("piped__getTinyImage", nil); !slices.ContainsFunc(image.Content, func(c mcp.Content) bool { _, ok := c.(*mcp.ImageContent); return ok }) {
			t.Errorf("no image: %s", image.Text)
		}

		long := &mcp.CallToolParams{Name: "piped__longRunningOperation", Arguments: harness.Args{"duration": 600, "steps": 6000}}
		long.SetProgressToken("long")
		done := make(chan *mcp.CallToolResult, 1)
		go func() { result, _ := agent.CallTool(t.Context(), long); done <- result }()
		testenv.Eventually(t, "progress arrives", func() bool { return reports.Load() > 0 })
		// The shell may not signal it, so it is killed from the host.
		for _, pid := range harness.Descendants(backend.AgentPID(g.Computer(harness.User))) {
			if harness.Command(pid) == "everything" {
				_ = harness.KillProcess(pid)
			}
		}
		if result := <-done; result == nil || !result.IsError {
			t.Fatalf("the killed call gave %+v", result)
		}
		harness.Contains(t, asRuntime(t, g, http.MethodGet, "toolbox", nil).Expect(http.StatusOK).Body, "degraded", `"landlock":`)
		harness.Contains(t, agent.Call("web__echo", harness.Args{"message": "unharmed"}), "unharmed")
		harness.Contains(t, agent.Call("piped__echo", harness.Args{"message": "recovered"}), "recovered")

		asRuntime(t, g, http.MethodPost, "toolbox/web/stop", nil).Expect(http.StatusOK)
		agent.Fail("web__echo", harness.Args{"message": "stopped"})
		asRuntime(t, g, http.MethodPost, "toolbox/web/restart", nil).Expect(http.StatusOK)
		agent.Call("web__echo", harness.Args{"message": "restarted"})
		asRuntime(t, g, http.MethodDelete, "toolbox/web", nil).Expect(http.StatusOK)
		asRuntime(t, g, http.MethodPost, "toolbox/web/restart", nil).Expect(http.StatusNotFound)
		harness.Lacks(t, strings.Join(agent.ToolNames(), " "), "web__")
	})
}

func TestShellOptionsApplyAtTheNextCall(t *testing.T) {
	g := harness.Start(t, harness.Config{})
	agent := g.Agent(harness.User)
	agent.Shell("touch x")
	g.MustReload(func(c *harness.Config) { c.Agent = "shell {\nallow ^git\\s\n}" })
	agent.Fail("shell__run_command", harness.Args{"command": "git --version; rm -rf x"})
	harness.Contains(t, agent.Call("filesystem__list_directory", nil), "x")
	agent.Shell("git --version")
	g.MustReload(func(c *harness.Config) { c.Agent = "shell off\nfilesystem off" })
	harness.Lacks(t, strings.Join(agent.ToolNames(), " "), "__")
	agent.Fail("shell__run_command", harness.Args{"command": "git --version"})
}

func TestWorkspaceFilesOverHTTP(t *testing.T) {
	g := harness.Start(t, harness.Config{Computers: "max_file_size 1MiB"})
	agent, viewer := g.Agent(harness.User), g.Viewer(harness.User)
	const page = "<script>alert(1)</script>"
	asRuntime(t, g, http.MethodPut, "files/in/%C3%A4%22b.html", page).Expect(http.StatusOK)
	if got := agent.Shell(`cat 'in/ä"b.html'`); got != page {
		t.Fatalf("the shell reads %q", got)
	}
	download := viewer.Request(http.MethodGet, "/files/in/%C3%A4%22b.html", nil).Expect(http.StatusOK)
	if download.Body != page || download.Header.Get("Content-Type") != "application/octet-stream" || download.Header.Get("Content-Disposition") != "attachment; filename*=utf-8''%C3%A4%22b.html" {
		t.Errorf("%v: %s", download.Header, download.Body)
	}
	viewer.Request(http.MethodPut, "/files/from-viewer", "text").Expect(http.StatusOK)
	harness.Contains(t, asRuntime(t, g, http.MethodGet, "files/", nil).Expect(http.StatusOK).Body, `"name":"from-viewer","size":4`, `"folder":true`)

	agent.Shell("ln -s /computer/format outside; ln -s .. up; mkfifo pipe; head -c 2M /dev/zero >big")
	for path, want := range map[string]int{"missing": 404, "outside": 400, "up/format": 400, "%2e%2e%2fformat": 400, "pipe": 400, "big": 413} {
		if reply := asRuntime(t, g, http.MethodGet, "files/"+path, nil); reply.Status != want {
			t.Errorf("%s: %d %s", path, reply.Status, reply.Body)
		}
	}
	asRuntime(t, g, http.MethodPut, "files/up/planted", "text").Expect(http.StatusBadRequest)

	// A body of unknown length is cut at the limit, and the old file stays.
	request, _ := http.NewRequest(http.MethodPut, g.URL+"/api/computers/files/from-viewer", struct{ *strings.Reader }{strings.NewReader(strings.Repeat("x", 1<<20+1))})
	response, err := harness.WithHeaders("Authorization", "Bearer "+harness.APIKey, "X-Computer-User", harness.User).Do(request)
	if err != nil || response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Fatal(response, err)
	}
	response.Body.Close()
	if got := agent.Shell("cat from-viewer"); got != "text" {
		t.Errorf("the old file now holds %.20q", got)
	}
}

func TestADevelopersFolderAndPorts(t *testing.T) {
	serve := func(text string) int {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().(*net.TCPAddr).Port
	}
	listed, unlisted := serve("the listed server"), serve("the other server")
	harness.EachBackend(t, func(t *testing.T, backend harness.Backend) {
		folder, owner := t.TempDir(), os.Getuid()
		if owner == 0 {
			owner = 1234
		}
		if err := errors.Join(os.WriteFile(filepath.Join(folder, "given"), []byte("from the host"), 0o644), os.Chown(folder, owner, max(os.Getgid(), 1))); err != nil {
			t.Fatal(err)
		}
		g := harness.Start(t, harness.Config{Backend: backend, Grants: "allow_users " + harness.User, Agent: fmt.Sprintf("workspace %s\nhost_ports %d", folder, listed)})
		agent := g.Agent(harness.User)
		harness.Contains(t, agent.Shell("cat given; echo made >made"), "from the host")
		if info, err := os.Stat(filepath.Join(folder, "made")); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != owner {
			t.Errorf("on the host: %+v, %v", info, err)
		}
		harness.Contains(t, agent.Shell(fmt.Sprintf("curl -sS localhost:%d", listed)), "the listed server")
		harness.Contains(t, agent.Call("browser_navigate", harness.Args{"url": fmt.Sprintf("http://localhost:%d/", listed)}), "the listed server")
		for _, port := range []int{unlisted, g.Port} {
			agent.Shell(fmt.Sprintf("! curl -fsS localhost:%d/computers/healthz && ! curl -fsS --noproxy '' localhost:%[1]d/computers/healthz", port))
			agent.Fail("browser_navigate", harness.Args{"url": fmt.Sprintf("http://localhost:%d/computers/healthz", port)})
		}
		// The rule is named, and decided before anything is resolved.
		harness.Contains(t, agent.Fail("browser_navigate", harness.Args{"url": "http://elsewhere.invalid/"}), "allow_hosts")
		harness.Contains(t, agent.Shell("curl -sS http://elsewhere.invalid/"), "allow_hosts")

		g.MustCommand("delete", "--user", harness.User, "--yes")
		if _, err := os.Stat(filepath.Join(folder, "made")); err != nil {
			t.Errorf("deleting the computer reached into the host's folder: %v", err)
		}
	})
}

func TestALocalWorkerSeesNothingOfTheHost(t *testing.T) {
	backend := harness.Local(t)
	g := harness.Start(t, harness.Config{Backend: backend, Env: []string{"GATEWAY_ONLY=secret"}})
	agent := g.Agent(harness.User)
	for _, path := range []string{g.Dir, testenv.RepoRoot(), strings.Fields(backend.Block(""))[4], "/etc/shadow", "/etc/ssl/private", "/root", "/home", "/run/docker.sock"} {
		agent.Shell("test ! -e " + path)
	}
	agent.Shell("! touch /usr/planted /etc/planted 2>/dev/null && test $(id -u) != 0 && test $(wc -l </proc/net/route) -le 1")
	harness.Lacks(t, agent.Shell("env; cat /proc/[0-9]*/comm"), "GATEWAY_ONLY", "caddy")
}

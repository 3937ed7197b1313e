package tests

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/dockertest"
	"github.com/caddy-computers/caddy-computers/internal/harness"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func mustRun(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// offline makes Go take modules only from its cache, which `make build` has filled.
func offline(t *testing.T) []string {
	cache := strings.TrimSpace(mustRun(t, ".", nil, "go", "env", "GOMODCACHE"))
	return []string{"GOPROXY=file://" + cache + "/cache/download", "GOSUMDB=off"}
}

// runsTheMainJob has an agent open a page, and a user sign in on it, with the programs in bin.
func runsTheMainJob(t *testing.T, bin string) {
	g := harness.Start(t, harness.Config{Bin: bin})
	agent, viewer := g.Agent(harness.User), g.Viewer(harness.User)
	agent.OpenSite()
	viewer.SignInByHand()
	viewer.Control("release").Expect(http.StatusOK)
	harness.Contains(t, agent.Call("browser_snapshot", nil), "Welcome back")
	_, version, _ := strings.Cut(g.MustCommand("version"), " ")
	harness.Contains(t, mustRun(t, bin, nil, "./computer-agent", "version"), version)
}

func TestAnArchiveRunsTheMainJob(t *testing.T) {
	dist, name := t.TempDir(), "caddy-computers-linux-"+runtime.GOARCH
	mustRun(t, testenv.RepoRoot(), offline(t), "make", "dist", "ARCHES="+runtime.GOARCH, "DIST="+dist)
	mustRun(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	runsTheMainJob(t, filepath.Join(dist, name))
}

func TestStockXcaddyBuildsItFromAGitURL(t *testing.T) {
	const module = "github.com/caddy-computers/caddy-computers"
	dir := t.TempDir()
	// Git reads the module from this checkout's last commit, and the version keeps Go's cache from serving an older one.
	commit := strings.TrimSpace(mustRun(t, testenv.RepoRoot(), nil, "git", "rev-parse", "HEAD"))
	mustRun(t, dir, nil, "git", "init", "-q", "--bare", "--initial-branch=main", "origin")
	mustRun(t, filepath.Join(dir, "origin"), nil, "git", "fetch", "-q", "--update-shallow", testenv.RepoRoot(), "HEAD:refs/heads/main")
	env := append(offline(t),
		"GOPRIVATE="+module, "GOBIN="+dir, "CGO_ENABLED=0", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+dir+"/origin.insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
	)
	caddyVersion := strings.TrimSpace(mustRun(t, ".", nil, "go", "list", "-m", "-f", "{{.Version}}", "github.com/caddyserver/caddy/v2"))
	mustRun(t, dir, env, testenv.Program(t, "xcaddy"), "build", caddyVersion, "--with", module+"@"+commit)
	mustRun(t, dir, env, "go", "install", "-trimpath", module+"/workerimage/cmd/computer-agent@"+commit)
	runsTheMainJob(t, dir)
}

func TestMakeRunPrintsWhatWorksAndKeepsIt(t *testing.T) {
	state, port := t.TempDir(), harness.FreePort(t)
	run := func(use func(agent *harness.Agent)) (key string) {
		output, err := os.Create(filepath.Join(state, "output"))
		if err != nil {
			t.Fatal(err)
		}
		defer output.Close()
		cmd := exec.Command("make", "run", fmt.Sprint("PORT=", port), "BACKEND=local")
		cmd.Dir, cmd.Env = testenv.RepoRoot(), slices.Concat(os.Environ(), offline(t), []string{"XDG_DATA_HOME=" + state})
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Setpgid: true}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT), cmd.Wait() }() // Ctrl-C
		var printed []string
		testenv.Within(t, 10*testenv.Patience, "it has printed its settings", func() bool {
			text, _ := os.ReadFile(output.Name())
			if strings.Contains(string(text), "***") {
				t.Fatalf("%s", text)
			}
			printed = regexp.MustCompile(`(?s)(http://\S+/computers/)#token=(\S+).*computer (\S+) --header "Authorization: ([^"]+)" --header "X-Computer-User: ([^"]+)".*mcpServers`).FindStringSubmatch(string(text))
			return printed != nil
		})
		harness.Contains(t, harness.Request(t, http.MethodGet, printed[1], "", nil).Expect(http.StatusOK).Body, "<script")
		harness.Request(t, http.MethodPost, printed[1]+"api/sessions", printed[2], harness.Args{}).Expect(http.StatusOK)
		client := harness.WithHeaders("Authorization", printed[4], "X-Computer-User", printed[5])
		agent := harness.Connect(t, &mcp.StreamableClientTransport{Endpoint: printed[3], HTTPClient: client}, nil, "")
		defer agent.Close()
		use(agent)
		return printed[4]
	}
	first := run(func(agent *harness.Agent) { agent.Shell("touch kept") })
	if second := run(func(agent *harness.Agent) { agent.Shell("test -e kept") }); second != first {
		t.Error("the key changed between runs")
	}
}

func TestTheTrimmedImageKeepsItsPackagesInOrder(t *testing.T) {
	dockertest.Run(t, "run", "--rm", "--network=none", "--user=0", "--entrypoint=sh", dockertest.WorkerImage(t), "-c",
		`apt-get check && test -z "$(dpkg --audit)" && ! dpkg -s libspectre1`)
}

// withoutCapabilities returns a folder whose caddy runs as root without these, as in a container.
func withoutCapabilities(t *testing.T, capabilities string) string {
	if os.Getuid() != 0 {
		testenv.Missing(t, "only root has capabilities to lose")
	}
	bin := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\nexec %s --bounding-set=%s %q \"$@\"\n", testenv.Program(t, "setpriv"), capabilities, filepath.Join(harness.BinDir(t), "caddy"))
	if err := os.WriteFile(filepath.Join(bin, "caddy"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return bin
}

func TestRootInAContainerRunsUnprivilegedWorkers(t *testing.T) {
	g := harness.Start(t, harness.Config{Bin: withoutCapabilities(t, "-sys_admin"), Grants: "allow_users " + harness.User})
	harness.Contains(t, g.MustCommand("doctor"), "ok       user namespaces")
	agent := g.Agent(harness.User)
	harness.Contains(t, agent.OpenSite(), "Password")
	agent.Shell("test ! -e /root && test ! -e /run/0 && test $(wc -l </proc/net/route) -le 1")
	// Below the outer bubblewrap, which only waits, nothing is root.
	below := harness.Descendants(harness.Children(g.PID())[0])
	for _, pid := range below {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil {
			harness.Contains(t, string(status), "Uid:\t65534\t65534\t65534\t65534", "Gid:\t65534\t65534\t65534\t65534", "Groups:\t \n")
		}
	}
	g.MustCommand("stop", "--user", harness.User)
	testenv.Eventually(t, "the worker's processes are gone", func() bool {
		return !slices.ContainsFunc(below, func(pid int) bool { return harness.Command(pid) != "" })
	})

	folder := t.TempDir()
	g.MustReload(func(c *harness.Config) { c.Agent = "workspace " + folder })
	harness.Contains(t, agent.Fail("shell__run_command", harness.Args{"command": "true"}), "give the folder to that account")
	if err := os.Chown(folder, 65534, 65534); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "it starts", func() bool { return !agent.Try("shell__run_command", harness.Args{"command": "touch made"}).IsError })
	if _, err := os.Stat(filepath.Join(folder, "made")); err != nil {
		t.Error(err)
	}
}

func TestRootThatCannotChangeUsersIsToldSo(t *testing.T) {
	g := harness.Start(t, harness.Config{Bin: withoutCapabilities(t, "-sys_admin,-setuid")})
	harness.Contains(t, g.Agent(harness.User).Fail("shell__run_command", harness.Args{"command": "true"}), "CAP_SETUID")
	report, _ := g.Command("doctor")
	harness.Contains(t, report, "failure  workers' account", "run it as another user")
	harness.Lacks(t, report, "sysctl")
}

package tests

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/dockertest"
	"github.com/caddy-computers/caddy-computers/internal/harness"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestTheShellCannotKeepTheUserFromTheScreen(t *testing.T) {
	harness.EachBackend(t, func(t *testing.T, backend harness.Backend) {
		g := harness.Start(t, harness.Config{Backend: backend})
		agent := g.Agent(harness.User)
		agent.Shell("mkdir /tmp/server-0.xkm; chmod 500 /run/computer; chmod 0 /computer/browser-profiles")
		agent.OpenSite()
		agent.Shell("chmod 0 /run/computer/screen/vnc.sock /run/computer/screen")
		g.Viewer(harness.User).SignInByHand()

		agent.Shell("chmod 0 /computer/lock /computer/format /computer/audit /computer/browser-profiles/native-mcp")
		g.MustCommand("stop", "--user", harness.User)
		harness.Contains(t, agent.OpenSite(), "Welcome back")
	})
}

func TestAWorkspaceMayNotOverlapTheDataFolder(t *testing.T) {
	workspace := t.TempDir()
	dataDir := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(workspace, dataDir); err != nil {
		t.Fatal(err)
	}
	for _, block := range []string{"backend local {", "backend docker {\nimage " + dockertest.WorkerImage(t)} {
		backend := harness.Backend{Block: func(string) string { return block + "\ndata_dir " + dataDir + "/data\n}" }}
		g := harness.Start(t, harness.Config{Backend: backend, Grants: "allow_users " + harness.User, Agent: "workspace " + workspace})
		harness.Contains(t, g.Agent(harness.User).Fail("shell__run_command", harness.Args{"command": "true"}), "overlaps data_dir")
	}
}

func TestAStalledTransferDoesNotHoldUpTheExit(t *testing.T) {
	// Without Caddy's own patience running out, only the gateway can end them.
	g := harness.Start(t, harness.Config{Global: "servers {\ntimeouts {\nwrite_idle 1h\nread_body_idle 1h\n}\n}"})
	agent := g.Agent(harness.User)
	agent.Shell("truncate -s 200M big")
	client := harness.WithHeaders("Authorization", "Bearer "+harness.APIKey, "X-Computer-User", harness.User)
	download, err := client.Get(g.URL + "/api/computers/files/big")
	if err != nil {
		t.Fatal(err)
	}
	defer download.Body.Close()
	body, sender := io.Pipe()
	defer sender.Close()
	upload, _ := http.NewRequest(http.MethodPut, g.URL+"/api/computers/files/slow", body)
	go func() { _, _ = client.Do(upload) }()
	// More than all the buffers on the way hold, so the worker is taking it.
	if _, err := sender.Write(make([]byte, 48<<20)); err != nil {
		t.Fatal(err)
	}
	g.Stop()
}

func TestOpenConnectionsAreBoundedAndFollowAReload(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	g := harness.Start(t, harness.Config{Grants: "allow_users " + harness.User, Agent: fmt.Sprint("host_ports ", port)})
	agent := g.Agent(harness.User)
	agent.Write("hold.py", fmt.Sprintf(`import resource, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
def alive(connection):
    try:
        return connection.send(b"x") and connection.recv(1)
    except OSError:
        return False
held = [socket.create_connection((host, %d)) for host in ["127.0.0.1", "::1"] for _ in range(512)]
held = [connection for connection in held if alive(connection)]
open("held", "w").write(str(len(held)))
while any(alive(connection) for connection in held):
    time.sleep(0.05)
open("closed", "w")`, port))
	if held := agent.Shell("python3 hold.py & until test -s held; do sleep 0.05; done; cat held"); held != "768" {
		t.Fatalf("it holds %s connections", held)
	}
	agent.Call("filesystem__list_directory", nil)
	testenv.Eventually(t, "events still arrive", func() bool { return strings.Contains(g.Log(), "filesystem__list_directory") })

	g.MustReload(func(c *harness.Config) { c.Agent += "\ndeny_hosts elsewhere.invalid" })
	agent.Shell("test ! -e closed")
	g.MustReload(func(c *harness.Config) { c.Agent = "" })
	agent.Shell("until test -e closed; do sleep 0.05; done")
}

func TestTheTrailKeepsRefusalsAndSurvivesChmod(t *testing.T) {
	g := harness.Start(t, harness.Config{Agent: "browser {\ndisable evaluate\n}"})
	agent, trail := g.Agent(harness.User), g.AgentOn("/mcp/audit", harness.User)
	agent.Shell("true")
	agent.Fail("browser_evaluate", harness.Args{"function": "() => 1"})
	// The first event's id begins with the name of its folder.
	segment := regexp.MustCompile(`([0-9a-f]{16})[0-9a-f]{16}`).FindStringSubmatch(trail.Call("audit_timeline", nil))[1]
	agent.Shell("chmod 0 /computer/audit/" + segment + "/events.v1.jsonl /computer/audit/" + segment)
	harness.Contains(t, trail.Call("audit_query", nil), "shell__run_command", "browser_evaluate")
}

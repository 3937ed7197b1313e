package tests

import (
	"fmt"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/harness"
)

func TestFullStorageSaysSoAndLosesNothing(t *testing.T) {
	backend := harness.Local(t)
	mountSmallStorage(t, backend.DataDir)
	g := harness.Start(t, harness.Config{Backend: backend})
	agent := g.Agent(harness.User)
	agent.Shell("echo precious >kept; ! cat /dev/zero >filler")
	harness.Contains(t, agent.Fail("filesystem__write_file", harness.Args{"path": "kept", "content": "replaced"}), "no space")

	// A full computer must still start, or nobody could make room in it.
	g.MustCommand("stop", "--user", harness.User)
	agent.Shell("truncate --size=-1M filler")
	harness.Contains(t, agent.Fail("browser_navigate", harness.Args{"url": harness.SiteURL}), "logins could not be saved")
	if got := agent.Shell("rm filler; cat kept"); got != "precious" {
		t.Fatalf("the file holds %q", got)
	}
	harness.Contains(t, agent.OpenSite(), "Sign in")
}

func TestAStalledEngineHoldsUpOnlyNewComputersAndSaysSo(t *testing.T) {
	t.Parallel() // it mostly waits
	backend := harness.Docker(t)
	engine := harness.EngineProxy(t)
	g := harness.Start(t, harness.Config{Backend: backend, InBackend: "host " + engine.URL})
	agent, newcomer := g.Agent(harness.User), g.Agent("test:two")
	agent.Shell("touch /tmp/same-worker")

	resume := engine.Stall()
	refused := newcomer.Begin("shell__run_command", harness.Args{"command": "true"})
	g.MustReload(func(*harness.Config) {}) // so that nothing is known of the image any more
	agent.Shell("test -e /tmp/same-worker")
	g.Viewer(harness.User).Watch()
	_, err := g.Command("list")
	harness.Contains(t, fmt.Sprint(err), engineStalled)
	harness.Contains(t, (<-refused).Text, engineStalled)

	// A short stall is only a delay.
	waiting := newcomer.Begin("shell__run_command", harness.Args{"command": "echo started"})
	agent.Shell("true")
	resume()
	harness.Contains(t, (<-waiting).Text, "started")
}

package tests

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/harness"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestFullStorageDoesNotPushTheAuditTrailOut(t *testing.T) {
	backend := harness.Local(t)
	mountSmallStorage(t, backend.DataDir)
	g := harness.Start(t, harness.Config{Backend: backend})
	agent := g.Agent(harness.User)
	agent.Shell("! cat /dev/zero >filler")
	for range 50 {
		agent.Shell("true")
	}
	segments, err := os.ReadDir(filepath.Join(backend.DataDir, g.Computer(harness.User), "storage", "audit"))
	if err != nil || len(segments) != 1 {
		t.Errorf("the trail has %d segments, each counted against its bound: %v", len(segments), err)
	}
}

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

// cookieShop is a computer on small storage, open at a site that sets the cookies it is asked for.
type cookieShop struct {
	*harness.Gateway
	t     *testing.T
	agent *harness.Agent
	url   string
	// said is all that the agent has been told.
	said strings.Builder
}

func newCookieShop(t *testing.T) *cookieShop {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Set-Cookie"] = r.URL.Query()["set"]
		sent := strings.Split(r.Header.Get("Cookie"), "; ")
		slices.Sort(sent)
		fmt.Fprintf(w, "<html>sent(%s)", strings.Join(sent, " "))
	}))
	t.Cleanup(site.Close)
	port, backend := site.Listener.Addr().(*net.TCPAddr).Port, harness.Local(t)
	mountSmallStorage(t, backend.DataDir)
	s := &cookieShop{t: t, url: fmt.Sprintf("http://localhost:%d/", port)}
	s.Gateway = harness.Start(t, harness.Config{Backend: backend, Grants: "allow_users " + harness.User, Agent: fmt.Sprint("host_ports ", port)})
	s.agent = s.Agent(harness.User)
	s.agent.Call("browser_navigate", harness.Args{"url": s.url})
	return s
}

func (s *cookieShop) run(script string) {
	s.said.WriteString(s.agent.Call("browser_evaluate", harness.Args{"function": script}))
}

func (s *cookieShop) set(cookies ...string) {
	list, _ := json.Marshal(cookies)
	s.run(fmt.Sprintf(`async () => { await fetch("?" + new URLSearchParams(%s.map(c => ["set", c]))) }`, list))
}

func (s *cookieShop) handOver() {
	viewer := s.Viewer(harness.User)
	viewer.Watch()
	viewer.Control("take").Expect(http.StatusOK)
	viewer.Control("release").Expect(http.StatusOK)
}

const cookiesUnsaved, cookiesSaved = "New logins are not being saved: no space left", "Logins are being saved again"

// told returns where the agent was last told something, or -1.
func (s *cookieShop) told(text string) int {
	s.run("() => 0")
	return strings.LastIndex(s.said.String(), text)
}

// survivors kills the worker, and returns the page that shows what its successor sends.
func (s *cookieShop) survivors() string {
	if err := harness.KillProcess(s.Config.Backend.AgentPID(s.Computer(harness.User))); err != nil {
		s.t.Fatal(err)
	}
	testenv.Eventually(s.t, "a new worker makes room", func() bool {
		return !s.agent.Try("shell__run_command", harness.Args{"command": "rm -f filler"}).IsError
	})
	return s.agent.Call("browser_navigate", harness.Args{"url": s.url})
}

func TestEveryHandBackOnFullStorageSavesCookies(t *testing.T) {
	s := newCookieShop(t)
	s.set("kept=1; Max-Age=3600", "changed=old; Max-Age=3600", "gone=1; Max-Age=3600")
	s.handOver()
	// Chromium stops writing where it finds no room, and empties the file where it finds two pages.
	for _, step := range []struct {
		room   int
		cookie string
	}{{8 << 10, "gone=; Max-Age=0"}, {0, "changed=new; Max-Age=3600"}, {0, "session=1; HttpOnly"}} {
		s.set(step.cookie)
		s.agent.Shell(fmt.Sprintf("! cat /dev/zero >>filler; truncate --size=-%d filler", step.room))
		s.handOver()
	}
	harness.Contains(t, s.survivors(), "sent(changed=new kept=1 session=1)")
}

func TestTheShellsChmodCostsNoCookie(t *testing.T) {
	s := newCookieShop(t)
	const chmod = "cd /computer/browser-profiles/native-mcp/Default; chmod 0 Cookies Cookies.saved; chmod 500 ."
	s.handOver()
	s.agent.Shell(chmod)
	s.set("kept=1")
	s.handOver()
	s.agent.Shell(chmod)
	harness.Contains(t, s.survivors(), "sent(kept=1)")
}

func TestCookiesThatFoundNoRoomAreSavedOnceThereIsSome(t *testing.T) {
	s := newCookieShop(t)
	// A folder in its place leaves no reserve to fall back on.
	reserve := filepath.Join(s.Config.Backend.DataDir, s.Computer(harness.User), "storage", "browser-profiles", ".reserve")
	testenv.Eventually(t, "the reserve is gone", func() bool { return os.Remove(reserve) == nil && os.MkdirAll(reserve+"/blocked", 0o700) == nil })
	s.set("late=1")
	testenv.Eventually(t, "a hand-back finds no room", func() bool {
		s.agent.Shell("! cat /dev/zero >>filler")
		s.handOver()
		return s.told(cookiesUnsaved) >= 0
	})
	s.agent.Shell("rm filler")
	testenv.Eventually(t, "they are saved", func() bool { return s.told(cookiesSaved) > s.told(cookiesUnsaved) })
	harness.Contains(t, s.survivors(), "sent(late=1)")
}

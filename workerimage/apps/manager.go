// Package apps runs the apps that a manifest in the workspace declares, each
// confined like the shell, on ports and displays of its own.
package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"net"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/toolbox"
	"github.com/caddy-computers/caddy-computers/workerimage/confine"
	"github.com/caddy-computers/caddy-computers/workerimage/internal/jsonfile"
	"github.com/caddy-computers/caddy-computers/workerimage/relay"
)

const (
	maxStarted    = 8
	maxRemembered = 32
	// Allocated ports lie below those that the kernel hands out.
	firstPort, portCount = 20000, 10000
)

var errNoShell = errors.New("apps are commands, and this agent has no shell")

// Options describe the worker.
type Options struct {
	Files   toolbox.Filesystem
	Sandbox confine.Sandbox
	Environ []string
	// RuntimeDir is a private folder for displays.
	RuntimeDir string
	Dial       relay.DialFunc
}

// Manager runs workspaces. It is safe for concurrent use.
type Manager struct {
	options Options

	changing sync.Mutex // held across a start, a stop or a change of policy
	shell    *contract.ShellPolicy
	starts   int

	mu   sync.Mutex
	runs map[string]*run // by workspace id
}

// run is the latest start of a workspace. Only stopped changes.
type run struct {
	Workspace
	name    string
	apps    []*app
	stopped bool
}

// New returns a manager that starts nothing until SetShell allows it.
func New(options Options) *Manager { return &Manager{options: options, runs: map[string]*run{}} }

// SetShell gives later starts the shell's policy. Nil, for no shell, ends every app.
func (m *Manager) SetShell(policy *contract.ShellPolicy) {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.shell = policy; policy == nil {
		m.end(true, m.allRuns()...)
	}
}

func (m *Manager) allRuns() []*run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.runs), func(a, b *run) int { return strings.Compare(a.ID, b.ID) })
}

func (m *Manager) runOf(id string) *run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runs[id]
}

func (m *Manager) readManifest(w Workspace) (manifest, error) {
	file := path.Join(w.Folder, manifestFile)
	content, err := jsonfile.Read(m.options.Files, file, maxManifestBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return manifest{}, fmt.Errorf("there is no %s; %s", file, manifestAdvice)
	}
	if err != nil {
		return manifest{}, err
	}
	declared, err := parseManifest(content)
	if err != nil {
		return manifest{}, fmt.Errorf("%s: %w", file, err)
	}
	return declared, nil
}

// Declared returns the name and kind of each app in a workspace's manifest.
func (m *Manager) Declared(w Workspace) (declared []App, err error) {
	content, err := m.readManifest(w)
	for _, d := range content.Applications {
		declared = append(declared, App{Name: d.Name, GUI: d.Kind == kindGUI})
	}
	return declared, err
}

// Start starts a workspace's apps in place of any earlier ones, and waits until
// all are ready, one has ended, or ctx ends. Status says which. After an error
// the earlier apps still run.
func (m *Manager) Start(ctx context.Context, w Workspace) error {
	started, err := m.launch(w)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var waiting sync.WaitGroup
	for _, a := range started.apps {
		waiting.Go(func() {
			select {
			case <-ctx.Done():
			case <-a.settled:
				if a.status().State != Running {
					cancel()
				}
			}
		})
	}
	waiting.Wait()
	return nil
}

func (m *Manager) launch(w Workspace) (*run, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	if m.shell == nil {
		return nil, errNoShell
	}
	declared, err := m.readManifest(w)
	if err != nil {
		return nil, err
	}
	commands := make([]*exec.Cmd, len(declared.Applications))
	for i, d := range declared.Applications {
		if commands[i], err = m.prepare(w.Folder, d, m.shell); err != nil {
			return nil, fmt.Errorf("the app %q: %w", d.Name, err)
		}
	}
	taken, err := m.makeRoom(w)
	if err != nil {
		return nil, err
	}
	if previous := m.runOf(w.ID); previous != nil {
		m.end(false, previous)
	}
	m.starts++
	next := &run{Workspace: w, name: declared.Name}
	for _, d := range declared.Applications {
		a := &app{declaration: d, generation: m.starts, state: Starting, settled: make(chan struct{}), ended: make(chan struct{})}
		for _, wish := range d.Ports {
			port, err := allocate(w.ID+"/"+d.Name+"/"+wish.Variable, int(wish.DefaultPort), taken)
			if err != nil {
				return nil, err
			}
			a.ports, taken = append(a.ports, port), append(taken, port)
		}
		next.apps = append(next.apps, a)
	}
	for i, a := range next.apps {
		a.addPorts(commands[i], next.apps)
		a.secrets = secretsIn(commands[i].Env)
		ctx, stop := context.WithCancel(context.Background())
		a.stop = stop
		go m.supervise(ctx, a, commands[i])
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.runs[w.ID] = next
	return next, nil
}

// makeRoom forgets a stopped workspace if need be, and returns the ports of the other started ones.
func (m *Manager) makeRoom(w Workspace) (taken []int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	started := 0
	for id, r := range m.runs {
		switch {
		case id == w.ID:
		case !r.stopped:
			started++
			for _, a := range r.apps {
				taken = append(taken, a.ports...)
			}
		case len(m.runs) >= maxRemembered:
			delete(m.runs, id)
		}
	}
	if started >= maxStarted {
		return nil, fmt.Errorf("%d workspaces are started, which is the limit; stop one first", maxStarted)
	}
	return taken, nil
}

// allocate gives the same name the same port whenever that is free, since a page's storage belongs to its port.
func allocate(name string, wanted int, taken []int) (int, error) {
	free := func(port int) bool {
		if slices.Contains(taken, port) {
			return false
		}
		listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
		if err == nil {
			listener.Close()
		}
		return err == nil
	}
	if wanted != 0 && free(wanted) {
		return wanted, nil
	}
	start := int(crc32.ChecksumIEEE([]byte(name)) % portCount)
	for i := range portCount {
		if port := firstPort + (start+i)%portCount; free(port) {
			return port, nil
		}
	}
	return 0, errors.New("no port is free; end some of the computer's processes")
}

// Stop ends a workspace's apps, and frees their ports.
func (m *Manager) Stop(id string) {
	m.changing.Lock()
	defer m.changing.Unlock()
	if r := m.runOf(id); r != nil {
		m.end(true, r)
	}
}

// end stops the runs' apps side by side, so that they share one grace.
func (m *Manager) end(forGood bool, runs ...*run) {
	var ending []*app
	m.mu.Lock()
	for _, r := range runs {
		r.stopped, ending = r.stopped || forGood, append(ending, r.apps...)
	}
	m.mu.Unlock()
	for _, a := range ending {
		a.stop()
	}
	for _, a := range ending {
		<-a.ended
	}
}

// Status is how a workspace stands.
type Status struct {
	ID   string `json:"workspaceId"`
	Name string `json:"displayName"`
	Path string `json:"worktreePath"`
	// State is Stopped, or else that of the app that is worst off.
	State string `json:"state"`
	Apps  []App  `json:"applications"`
}

// Status describes a workspace. One that was never started has no apps.
func (m *Manager) Status(w Workspace) Status {
	status := Status{ID: w.ID, Name: w.ID, Path: path.Join(m.options.Files.Path, w.Folder), State: Stopped, Apps: []App{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.runs[w.ID]
	if r == nil {
		return status
	}
	status.Name = cmp.Or(r.name, w.ID)
	if !r.stopped {
		status.State = Running
	}
	for _, a := range r.apps {
		app := a.status()
		switch {
		case r.stopped:
			app.Ports, app.URL = nil, ""
		case app.State == Exited:
			status.State = Exited
		case app.State != Running && status.State == Running:
			status.State = Starting
		}
		status.Apps = append(status.Apps, app)
	}
	return status
}

// Started describes the workspaces that are not stopped.
func (m *Manager) Started() (started []Status) {
	for _, r := range m.allRuns() {
		if status := m.Status(r.Workspace); status.State != Stopped {
			started = append(started, status)
		}
	}
	return started
}

// Owner returns the app that a port is allocated to.
func (s Status) Owner(port int) (App, bool) {
	for _, app := range s.Apps {
		if slices.ContainsFunc(app.Ports, func(p Port) bool { return p.Number == port }) {
			return app, true
		}
	}
	return App{}, false
}

// Output is the end of what an app has printed.
type Output struct {
	Name       string   `json:"applicationName"`
	State      string   `json:"state"`
	ExitCode   *int     `json:"exitCode,omitempty"`
	TotalLines int      `json:"totalLineCount"`
	Truncated  bool     `json:"truncated"`
	Lines      []string `json:"lines"`
}

// Console returns up to limit last lines of each app, redacted. mask removes further secrets.
func (m *Manager) Console(id string, limit int, mask func(string) string) []Output {
	outputs := []Output{}
	r := m.runOf(id)
	if r == nil {
		return outputs
	}
	for _, a := range r.apps {
		status := a.status()
		lines, total := a.console.tail(limit, func(text string) string {
			for _, secret := range a.secrets {
				text = strings.ReplaceAll(text, secret, redacted)
			}
			return mask(text)
		})
		outputs = append(outputs, Output{a.Name, status.State, status.ExitCode, total, len(lines) < total, lines})
	}
	return outputs
}

// Package apps runs the apps that a manifest in the workspace declares, each
// confined like the shell, on ports and displays of its own.
package apps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path"
	"slices"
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

package apps

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-computers/caddy-computers/workerimage/display"
)

// The states of an app, and of a workspace.
const (
	Starting = "starting"
	Running  = "running"
	Exited   = "exited"
	Stopped  = "stopped"
)

// App is how an app stands.
type App struct {
	Name     string `json:"name"`
	GUI      bool   `json:"gui,omitempty"`
	State    string `json:"state"`
	ExitCode *int   `json:"exitCode,omitempty"`
	URL      string `json:"url,omitempty"`
	Ports    []Port `json:"allocatedPorts,omitempty"`
	// Generation rises at each start of a GUI app.
	Generation int `json:"generation,omitempty"`
	Width      int `json:"width,omitempty"`
	Height     int `json:"height,omitempty"`
	// Display is nil unless a GUI app is up.
	Display *display.Display `json:"-"`
}

// Port is an allocated port, and the variable that holds it.
type Port struct {
	Variable string `json:"variable"`
	Number   int    `json:"port"`
}

func (a *app) status() App {
	a.mu.Lock()
	defer a.mu.Unlock()
	status := App{Name: a.Name, GUI: a.Kind == kindGUI, State: a.state, ExitCode: a.exitCode, Width: int(a.Width), Height: int(a.Height), Display: a.display}
	if status.GUI {
		status.Generation = a.generation
	}
	for i, port := range a.ports {
		status.Ports = append(status.Ports, Port{a.Ports[i].Variable, port})
	}
	if len(a.ports) > 0 {
		status.URL = "http://localhost:" + strconv.Itoa(a.ports[0])
	}
	return status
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

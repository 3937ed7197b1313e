package apps

import (
	"context"
	"errors"
	"fmt"
	"image"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/catalog"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/confine"
	"github.com/caddy-computers/caddy-computers/workerimage/display"
)

const (
	// windowPatience is how long a GUI app that draws nothing counts as starting.
	windowPatience = 20 * time.Second
	// stopGrace lies between SIGTERM and SIGKILL. It fits into the worker's own shutdown.
	stopGrace = 3 * time.Second
)

// app is one run of a declared app.
type app struct {
	declaration
	ports      []int
	generation int
	secrets    []string // values in its environment that its console must not show
	console    console
	stop       context.CancelFunc
	// settled is closed when the app is ready or has ended, and ended when nothing of it is left.
	settled, ended chan struct{}

	mu       sync.Mutex
	state    string
	exitCode *int
	display  *display.Display
}

// prepare returns the app's command, still without its ports, if the shell's policy allows it.
func (m *Manager) prepare(folder string, d declaration, policy *contract.ShellPolicy) (*exec.Cmd, error) {
	shell, err := catalog.ShellEntry(policy)
	if err != nil {
		return nil, err
	}
	if len(policy.Allow) > 0 && len(d.Environment) > 0 {
		return nil, errors.New("refused: the shell has allowed patterns, which cannot judge an environment; remove it")
	}
	dir := path.Join(folder, d.Path)
	if _, _, err := m.options.Files.List(dir, 0); err != nil {
		return nil, fmt.Errorf("path: %w", err)
	}
	// Python holds its output back on a pipe, and the console would stay empty.
	inherited := append(slices.Clone(m.options.Environ), "PYTHONUNBUFFERED=1")
	shell.Env = map[string]string{}
	maps.Copy(shell.Env, policy.Env)
	for name, value := range d.Environment {
		shell.Env[name] = string(value)
	}
	return shell.Command(d.Command, filepath.Join(m.options.Files.Path, dir), inherited)
}

// supervise runs the app until it exits or ctx ends.
func (m *Manager) supervise(ctx context.Context, a *app, cmd *exec.Cmd) {
	settle := sync.OnceFunc(func() { close(a.settled) })
	code, err := m.run(ctx, a, cmd, settle)
	a.mu.Lock()
	switch a.state = Exited; {
	case ctx.Err() != nil:
		a.state = Stopped
	case err != nil:
		a.console.add([]byte("\n[could not run: " + err.Error() + "]\n"))
	default:
		a.exitCode = &code
	}
	a.mu.Unlock()
	settle()
	close(a.ended)
}

func (m *Manager) run(ctx context.Context, a *app, cmd *exec.Cmd, ready func()) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	spawner := &confine.Spawner{Sandbox: m.options.Sandbox}
	var screen *display.Display
	if a.Kind == kindGUI {
		dir, err := os.MkdirTemp(m.options.RuntimeDir, "display-")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(dir)
		if screen, err = display.Start(ctx, display.Options{Dir: dir, Width: int(a.Width), Height: int(a.Height), ForApp: true}); err != nil {
			return 0, err
		}
		defer screen.Close()
		go func() {
			<-screen.Done()
			cancel()
		}()
		a.setDisplay(screen)
		defer a.setDisplay(nil)
		cmd.Env = append(cmd.Env, screen.Env()...)
		spawner.Sandbox.Writable = append(slices.Clone(spawner.Sandbox.Writable), screen.CookieFile())
	}
	output, writer, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	var draining sync.WaitGroup
	draining.Go(func() { a.console.drain(output) })
	defer func() {
		spawner.Terminate(stopGrace)
		_ = output.SetReadDeadline(time.Now().Add(2 * time.Second)) // the pipe may have been passed out of the domain
		draining.Wait()
		output.Close()
	}()
	cmd.Stdout, cmd.Stderr = writer, writer
	wait, err := spawner.Start(context.WithoutCancel(ctx), cmd)
	writer.Close()
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { spawner.Terminate(stopGrace) })
	go func() {
		if m.awaitReady(ctx, a, screen) {
			a.mu.Lock()
			defer a.mu.Unlock()
			if a.state == Starting {
				a.state = Running
				ready()
			}
		}
	}()
	return wait()
}

func (a *app) setDisplay(screen *display.Display) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.display = screen
}

// awaitReady waits until the app listens on all its ports, and has drawn something if it has a display.
func (m *Manager) awaitReady(ctx context.Context, a *app, screen *display.Display) bool {
	began := time.Now()
	for silent := a.ports; ; {
		for len(silent) > 0 && m.listens(ctx, silent[0]) {
			silent = silent[1:]
		}
		if len(silent) == 0 && (screen == nil || time.Since(began) > windowPatience || showsSomething(screen)) {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(10*time.Millisecond+time.Since(began)/10, 500*time.Millisecond)):
		}
	}
}

func (m *Manager) listens(ctx context.Context, port int) bool {
	conn, err := m.options.Dial(ctx, "localhost", port)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func showsSomething(screen *display.Display) bool {
	shot, _ := screen.Screenshot()
	pixels, ok := shot.(*image.RGBA)
	// Only a screen of one colour equals itself shifted by a pixel.
	return ok && !slices.Equal(pixels.Pix[4:], pixels.Pix[:len(pixels.Pix)-4])
}

package toolbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// Launcher starts an entry's processes. Set one to run them in a sandbox.
type Launcher interface {
	// Environ returns the environment that the processes inherit.
	Environ() []string
	// Start starts cmd, whose standard streams are files or nil. If ctx ends
	// before cmd does, cmd is killed with its children. wait is called once, and
	// returns the exit code as soon as cmd itself has ended.
	Start(ctx context.Context, cmd *exec.Cmd) (wait func() (int, error), err error)
	// KillAll ends everything that was started. Start may be called again afterwards.
	KillAll()
}

func orDefault(launcher Launcher) Launcher {
	if launcher == nil {
		return new(groupLauncher)
	}
	return launcher
}

func environment(inherited []string, added map[string]string) []string {
	env := append([]string{}, inherited...)
	for _, name := range slices.Sorted(maps.Keys(added)) {
		env = append(env, name+"="+added[name])
	}
	return env
}

func validateEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "= \t\r\n\x00") {
			return errors.New("an environment variable's name is empty or holds = or a space: give the name and the value apart")
		}
		if strings.ContainsRune(value, 0) {
			return fmt.Errorf("the value of %s cannot hold a NUL character", name)
		}
	}
	return nil
}

// groupLauncher gives each command a process group, and remembers it while it has members.
type groupLauncher struct {
	groups sync.Map // the leader's *os.Process to nothing
}

func (l *groupLauncher) Environ() []string { return os.Environ() }

func (l *groupLauncher) Start(ctx context.Context, cmd *exec.Cmd) (func() (int, error), error) {
	startInGroup(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	l.groups.Store(cmd.Process, nil)
	stop := context.AfterFunc(ctx, func() { killGroup(cmd.Process) })
	return func() (int, error) {
		err := cmd.Wait()
		stop()
		l.forgetWhenEmpty(cmd.Process)
		if cmd.ProcessState == nil {
			return 0, err
		}
		return exitCode(cmd.ProcessState), nil
	}, nil
}

// forgetWhenEmpty keeps KillAll from hitting a stranger that was given an empty group's id.
func (l *groupLauncher) forgetWhenEmpty(leader *os.Process) {
	if _, known := l.groups.Load(leader); known && groupExists(leader) {
		time.AfterFunc(time.Second, func() { l.forgetWhenEmpty(leader) })
	} else {
		l.groups.Delete(leader)
	}
}

func (l *groupLauncher) KillAll() {
	for leader := range l.groups.Range {
		l.groups.Delete(leader)
		killGroup(leader.(*os.Process))
	}
}

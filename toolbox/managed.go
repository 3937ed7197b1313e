package toolbox

import (
	"io"
	"os"
	"os/exec"
	"time"
)

// Process makes a started command fit for [Config.Managed]. Closing it asks the
// process to end, kills it after five seconds, and waits for it, so do not call
// cmd.Wait yourself.
func Process(cmd *exec.Cmd) io.Closer { return watchProcess(cmd) }

type managedProcess struct {
	process *os.Process
	exited  chan struct{}
}

func watchProcess(cmd *exec.Cmd) *managedProcess {
	managed := &managedProcess{process: cmd.Process, exited: make(chan struct{})}
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = time.Second // its children may keep its pipes open
	}
	go func() {
		defer close(managed.exited)
		_ = cmd.Wait()
	}()
	return managed
}

func (m *managedProcess) Close() error {
	if m.process == nil || isClosed(m.exited) {
		return nil
	}
	terminate(m.process)
	select {
	case <-m.exited:
	case <-time.After(5 * time.Second):
		_ = m.process.Kill()
		<-m.exited
	}
	if groupExists(m.process) {
		killGroup(m.process)
	}
	return nil
}

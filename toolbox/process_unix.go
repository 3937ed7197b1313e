//go:build unix

package toolbox

import (
	"os"
	"os/exec"
	"syscall"
)

// startInGroup uses a session, so that the command cannot read this process's terminal either.
func startInGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func groupExists(leader *os.Process) bool { return syscall.Kill(-leader.Pid, 0) == nil }

func terminate(process *os.Process) { _ = process.Signal(syscall.SIGTERM) }

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

package toolbox

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func startInGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(leader *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run()
	_ = leader.Kill()
}

// groupExists is asked once the leader has ended, when Windows can no longer find its children.
func groupExists(*os.Process) bool { return false }

func terminate(process *os.Process) {
	_ = exec.Command("taskkill", "/T", "/PID", strconv.Itoa(process.Pid)).Run()
}

func exitCode(state *os.ProcessState) int { return state.ExitCode() }

package harness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// AgentPID returns the host's PID of a local computer's agent, or 0.
func AgentPID(computer string) int {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		arguments, _ := os.ReadFile(path)
		if bytes.Contains(arguments, []byte("\x00COMPUTER_NAME\x00"+computer+"\x00")) {
			bwrap, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			if children := Children(bwrap); len(children) > 0 {
				return children[0]
			}
		}
	}
	return 0
}

// Children returns the PIDs of a process's children.
func Children(parent int) (pids []int) {
	if parent <= 1 {
		return nil // 0 stands for no process, and must not yield the system's own
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 && fields[1] == strconv.Itoa(parent) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// Command returns a process's short name, or "" if it has gone.
func Command(pid int) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSpace(string(name))
}

// KillProcess sends SIGKILL to one process.
func KillProcess(pid int) error {
	if pid <= 1 {
		return os.ErrProcessDone
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return process.Kill()
}

// Descendants returns the PIDs below a process.
func Descendants(parent int) (pids []int) {
	for _, child := range Children(parent) {
		pids = append(append(pids, child), Descendants(child)...)
	}
	return pids
}

// Memory returns a process's Rss, Pss or Anonymous bytes, or 0 if they cannot be read.
func Memory(pid int, kind string) (size int64) {
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	_, rest, _ := strings.Cut(string(rollup), "\n"+kind+":")
	_, _ = fmt.Sscan(rest, &size)
	return size << 10
}

// CPUTicks returns the hundredths of a second that a process has run.
func CPUTicks(pid int) (ticks int64) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 12 {
		user, _ := strconv.ParseInt(fields[11], 10, 64)
		system, _ := strconv.ParseInt(fields[12], 10, 64)
		ticks = user + system
	}
	return ticks
}

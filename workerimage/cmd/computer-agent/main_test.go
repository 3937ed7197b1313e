//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/workerimage/agent"
)

// The tests run beside the reaper, as the agent does.
func TestMain(m *testing.M) {
	go func() { os.Exit(m.Run()) }()
	agent.ReapOrphans()
}

func TestOrphansAreReapedAndNoExitStatusIsStolen(t *testing.T) {
	state := func(pid any) string {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%v/stat", pid))
		return string(stat)
	}
	child := exec.Command("sh", "-c", "exit 7")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the child has ended", func() bool { s := state(child.Process.Pid); return s == "" || strings.Contains(s, ") Z ") })

	// Once a later orphan has gone, the reaper has had its chance at the child.
	orphan, err := exec.Command("sh", "-c", "sleep 0.1 >/dev/null & echo $!").Output()
	if err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the orphan is reaped", func() bool { return state(strings.TrimSpace(string(orphan))) == "" })
	if err := child.Wait(); child.ProcessState.ExitCode() != 7 {
		t.Fatalf("the child's status was lost: %v", err)
	}
}

// allocatedAtStart is what the imported packages took before this one's turn.
var allocatedAtStart = func() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.TotalAlloc
}()

// Each confined command starts as this program. A pattern that counts a
// Unicode class, such as \pL{1,200}, takes megabytes to compile.
func TestStartingAllocatesLittle(t *testing.T) {
	if allocatedAtStart > 3<<20 {
		t.Errorf("%d KiB; GODEBUG=inittrace=1 shows which package takes it", allocatedAtStart>>10)
	}
}

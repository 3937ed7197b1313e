package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/go-rod/rod"
	"golang.org/x/sys/unix"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

// UserBrowser runs a headless Chromium, the user's own, until the test ends. It
// can resolve no name but localhost's.
func UserBrowser(t testing.TB) *rod.Browser {
	t.Helper()
	dir, err := os.MkdirTemp("", "browser")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	cmd := exec.Command(testenv.Program(t, "chromium"), "--headless", "--remote-debugging-port=0", "--user-data-dir="+dir,
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--ignore-certificate-errors", "--window-size=1400,1000",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1", "about:blank")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Getuid() == 0 { // so that its sandbox works
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
		err = os.Chown(dir, 65534, 65534)
	}
	if err == nil {
		err = startWithoutNetlink(cmd)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })

	var endpoint []string
	testenv.Eventually(t, "the user's browser is up", func() bool {
		content, _ := os.ReadFile(filepath.Join(dir, "DevToolsActivePort"))
		endpoint = strings.Fields(string(content))
		return len(endpoint) == 2
	})
	browser := rod.New().ControlURL("ws://127.0.0.1:" + endpoint[0] + endpoint[1]).NoDefaultDevice()
	if err := browser.Connect(); err != nil {
		t.Fatal(err)
	}
	return browser.Timeout(3 * testenv.Patience).WithPanic(func(failure any) { t.Fatal(failure) })
}

// startWithoutNetlink keeps Chromium from learning of network changes, at each of
// which it aborts its requests. Containers that come and go cause them all the time.
func startWithoutNetlink(cmd *exec.Cmd) error {
	const load, jumpIfEqual, verdict = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load, K: 0}, // the system call
		{Code: jumpIfEqual, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: 16}, // its first argument
		{Code: jumpIfEqual, K: unix.AF_NETLINK, Jf: 1},
		{Code: verdict, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{Code: verdict, K: unix.SECCOMP_RET_ALLOW},
	}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the filtered thread is discarded
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if err == nil {
			if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
				err = errno
			}
		}
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return <-started
}

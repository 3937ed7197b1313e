package local

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/hostpath"
)

const (
	sandboxAgent = "/run/computer-agent"
	memoryFolder = "1073741824" // bytes for each in-memory file system
	noSandbox    = "its sandbox could not be made; run `caddy computers doctor`"
)

// programFolders are shown read-only, or as the symlinks that they are on the host.
var programFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// systemFiles are what programs need of /etc and /var. None holds a host's secrets.
var systemFiles = []string{
	"/etc/alternatives", "/etc/bash.bashrc", "/etc/ca-certificates", "/etc/debian_version", "/etc/fonts",
	"/etc/inputrc", "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", "/etc/os-release",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/profile", "/etc/protocols", "/etc/services",
	"/etc/ssl/cert.pem", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/terminfo", "/etc/X11/app-defaults",
	"/var/cache/fontconfig",
}

// sandbox is a bubblewrap command in the making.
type sandbox struct {
	bwrap string
	// account is whom to become; nil stays the gateway's user.
	account *syscall.Credential
	args    []string
	binds   []bind
	files   []*os.File // descriptors 3 and up
}

// bind is a host path that the worker's account may be unable to reach by itself.
type bind struct {
	source, target string
	writable       bool
	// asOwner makes the source's owner's files the account's.
	asOwner bool
}

func (b *Backend) baseSandbox() (*sandbox, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, &backends.StartError{Summary: "bubblewrap is not installed; run `caddy computers doctor`", Cause: err}
	}
	account, err := lookUpAccount(b.config.User)
	if err != nil {
		return nil, err
	}
	s := &sandbox{bwrap: bwrap, account: account, args: []string{
		"--unshare-all", "--unshare-user", "--as-pid-1", "--new-session", "--hostname", "computer", "--clearenv",
		"--proc", "/proc", "--dev", "/dev",
		// Otherwise Xvnc compiles its keymap in /tmp, where the shell could swap it.
		"--symlink", contract.RuntimeDir, "/var/lib/xkb",
	}}
	for _, folder := range programFolders {
		if target, err := os.Readlink(folder); err == nil {
			s.args = append(s.args, "--symlink", target, folder)
		} else {
			s.args = append(s.args, "--ro-bind-try", folder, folder)
		}
	}
	for _, path := range systemFiles {
		s.args = append(s.args, "--ro-bind-try", path, path)
	}
	for _, folder := range []string{"/tmp", "/dev/shm", contract.RuntimeDir} {
		s.args = append(s.args, "--size", memoryFolder, "--tmpfs", folder)
	}
	return s, nil
}

func (b *Backend) sandboxFor(spec backends.Spec) (*sandbox, error) {
	agent, err := b.findAgent()
	if err != nil {
		return nil, err
	}
	s, err := b.baseSandbox()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(programFolders, func(folder string) bool { return hostpath.Contains(folder, b.config.DataDir) }) {
		return nil, &backends.StartError{Summary: "data_dir lies among the programs that every worker sees; move it, for instance to /var/lib/computers"}
	}
	s.binds = []bind{
		{source: agent, target: sandboxAgent},
		{source: filepath.Join(b.folder(spec.Name), storageFolder), target: contract.StorageDir, writable: true},
	}
	if spec.HostWorkspace != "" {
		if err := spec.CheckApartFrom(b.config.DataDir); err != nil {
			return nil, err
		}
		s.binds = append(s.binds, bind{source: spec.HostWorkspace, target: contract.WorkspaceDir, writable: true, asOwner: true})
	}
	for _, path := range b.config.ReadOnly {
		s.binds = append(s.binds, bind{source: path, target: path})
	}
	env := spec.Env(backends.Inherited, false)
	if b.config.Chromium != "" {
		env = append(env, contract.EnvChromium+"="+b.config.Chromium)
	}
	for _, name := range slices.Sorted(maps.Keys(b.config.Env)) {
		env = append(env, name+"="+b.config.Env[name])
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		s.args = append(s.args, "--setenv", name, value)
	}
	return s, nil
}

// addAccountFiles gives the sandbox a user and a host of its own, in place of the host's lists.
func (s *sandbox) addAccountFiles() error {
	uid, gid := os.Getuid(), os.Getgid()
	if s.account != nil {
		uid, gid = int(s.account.Uid), int(s.account.Gid)
	}
	return errors.Join(
		s.addFile("/etc/passwd", fmt.Sprintf("computer:x:%d:%d::%s:/bin/bash\n", uid, gid, contract.HomeDir)),
		s.addFile("/etc/group", fmt.Sprintf("computer:x:%d:\n", gid)),
		s.addFile("/etc/hosts", "127.0.0.1 localhost computer\n::1 localhost\n"),
		s.addFile("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"),
	)
}

// addFile passes content, which must fit a pipe's buffer, as a read-only file.
func (s *sandbox) addFile(path, content string) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer writer.Close()
	s.args = append(s.args, "--ro-bind-data", strconv.Itoa(3+len(s.files)), path)
	s.files = append(s.files, reader)
	_, err = io.WriteString(writer, content)
	return err
}

func (s *sandbox) closeFiles() {
	for _, file := range s.files {
		file.Close()
	}
}

// run starts command in the sandbox.
func (s *sandbox) run(output io.Writer, command ...string) (*exec.Cmd, error) {
	args, binds := slices.Clone(s.args), s.binds
	if s.account != nil {
		binds = inStaging(binds)
	}
	for _, b := range binds {
		flag := "--ro-bind"
		if b.writable {
			flag = "--bind"
		}
		args = append(args, flag, b.source, b.target)
	}
	cmd := exec.Command(s.bwrap, slices.Concat(args, []string{"--remount-ro", "/", "--chdir", "/", "--"}, command)...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{}, s.files
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, time.Second
	// A session of its own, so that Ctrl-C reaches only the gateway, which then stops it cleanly.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if s.account != nil {
		return cmd, startAs(s.account, s.binds, cmd)
	}
	return cmd, cmd.Start()
}

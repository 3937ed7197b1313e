// Command generate writes the workers' seccomp profile to the named file.
package main

import (
	"encoding/json"
	"log"
	"os"
	"slices"

	moby "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// One profile serves these architectures: a runtime skips the names of system
// calls that its own lacks.
var architectures = []string{"amd64", "arm64"}

const namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FILE")
	}
	profile, err := generate()
	if err == nil {
		err = os.WriteFile(os.Args[1], profile, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// generate resolves Docker's conditions itself, because containerd ignores them
// and moby's own resolver answers for the machine that it runs on.
func generate() ([]byte, error) {
	base := moby.DefaultProfile()
	flat := specs.LinuxSeccomp{DefaultAction: base.DefaultAction, DefaultErrnoRet: base.DefaultErrnoRet}
	for _, rule := range base.Syscalls {
		if appliesWithoutCapabilities(rule) {
			flat.Syscalls = append(flat.Syscalls, rule.LinuxSyscall)
		}
	}
	flat.Syscalls = append(flat.Syscalls,
		allowNamespaces("clone", unix.CLONE_NEWUSER),
		allowNamespaces("clone", unix.CLONE_NEWPID),
		allowNamespaces("clone", unix.CLONE_NEWUSER|unix.CLONE_NEWPID|unix.CLONE_NEWNET),
		allowNamespaces("unshare", unix.CLONE_NEWUSER),
		specs.LinuxSyscall{Names: []string{"chroot"}, Action: specs.ActAllow},
	)
	profile, err := json.MarshalIndent(flat, "", "\t")
	return append(profile, '\n'), err
}

// The only kernel that a rule asks for, 4.8, is older than any that runs a worker.
func appliesWithoutCapabilities(rule *moby.Syscall) bool {
	if in := rule.Includes; in != nil && (len(in.Caps) > 0 || len(in.Arches) > 0 && !namesOurs(in.Arches)) {
		return false
	}
	out := rule.Excludes
	return out == nil || out.MinKernel == nil && !namesOurs(out.Arches)
}

func namesOurs(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(architectures, name) })
}

// allowNamespaces permits a call that asks for exactly these new namespaces.
func allowNamespaces(name string, flags uint64) specs.LinuxSyscall {
	return specs.LinuxSyscall{
		Names:  []string{name},
		Action: specs.ActAllow,
		Args:   []specs.LinuxSeccompArg{{Index: 0, Value: namespaceFlags, ValueTwo: flags, Op: specs.OpMaskedEqual}},
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	moby "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/caddy-computers/caddy-computers/seccomp"
)

func TestCommittedProfileIsCurrent(t *testing.T) {
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(seccomp.Profile(), want) {
		t.Fatal("seccomp/profile.json is stale; run `go generate ./seccomp`")
	}
}

// containerd drops the fields that OCI lacks, which would turn Docker's
// conditional rules into unconditional ones.
func TestProfileIsDockersDefaultPlusChromiumsSandboxInPlainOCI(t *testing.T) {
	var ours specs.LinuxSeccomp
	decoder := json.NewDecoder(bytes.NewReader(seccomp.Profile()))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&ours); err != nil {
		t.Fatal(err)
	}
	if ours.DefaultAction != specs.ActErrno {
		t.Errorf("the default action is %s", ours.DefaultAction)
	}
	dockers, err := moby.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}})
	if err != nil {
		t.Fatal(err)
	}
	if lost := rulesOnlyIn(dockers, &ours); len(lost) > 0 {
		t.Errorf("rules of Docker's that are missing: %q", lost)
	}
	otherArchitecture := []string{
		"arch_prctl", "modify_ldt",
		"arm_fadvise64_64", "arm_sync_file_range", "sync_file_range2", "breakpoint", "cacheflush", "set_tls",
	}
	added := slices.DeleteFunc(rulesOnlyIn(&ours, dockers), func(rule string) bool { return slices.Contains(otherArchitecture, rule) })
	want := []string{
		"clone arg0 SCMP_CMP_MASKED_EQ 0x7e020000 0x10000000",
		"clone arg0 SCMP_CMP_MASKED_EQ 0x7e020000 0x20000000",
		"clone arg0 SCMP_CMP_MASKED_EQ 0x7e020000 0x70000000",
		"unshare arg0 SCMP_CMP_MASKED_EQ 0x7e020000 0x10000000",
		"chroot",
	}
	if !slices.Equal(added, want) {
		t.Errorf("added to Docker's rules: %q, want %q", added, want)
	}
}

func rulesOnlyIn(a, b *specs.LinuxSeccomp) []string {
	others := rules(b)
	return slices.DeleteFunc(rules(a), func(rule string) bool { return slices.Contains(others, rule) })
}

func rules(profile *specs.LinuxSeccomp) (lines []string) {
	for _, rule := range profile.Syscalls {
		for _, line := range rule.Names {
			for _, arg := range rule.Args {
				line += fmt.Sprintf(" arg%d %s %#x %#x", arg.Index, arg.Op, arg.Value, arg.ValueTwo)
			}
			if rule.Action != specs.ActAllow {
				line += " " + string(rule.Action)
			}
			lines = append(lines, line)
		}
	}
	return lines
}

package caddymodule

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnEmptyArgumentDoesNotMeanAll(t *testing.T) {
	nobody := &adminClient{address: "unix/" + filepath.Join(t.TempDir(), "none.sock")}
	for _, args := range [][]string{
		{"delete", "", "--agent", "a", "--yes"},
		{"delete", "--agent", "a", "--user", " ", "--yes"},
		{"stop", "--agent", "", "--user", "test:a"},
		{"reset-profile", "--user", "test:a", "--profile", ""},
	} {
		cmd := changeCommand(nobody, args[0], "", "")
		cmd.SetArgs(args[1:])
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.Execute(); !strings.Contains(fmt.Sprint(err), "is empty") {
			t.Errorf("%q: %v", args, err)
		}
	}
}

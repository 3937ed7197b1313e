package hostpath

import (
	"errors"
	"os"
	"testing"
)

func TestContainsFollowsLinksAndWholeNames(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.MkdirAll("project/data", 0o700), os.Symlink("project/data", "link")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"project": true, "project/new/file": true, "link": true, "link/new": true, "project-two": false, ".": false} {
		if Contains("project", path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

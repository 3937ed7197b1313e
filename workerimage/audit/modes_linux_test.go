package audit

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

// Modes do not bind root.
func TestMain(m *testing.M) { testenv.RunUnprivileged(m) }

func TestTheTrailOutlastsAChmodOfAllItsFiles(t *testing.T) {
	storage := t.TempDir()
	dir := filepath.Join(storage, "audit")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	lockAll := func() {
		for _, path := range slices.Concat(must(filepath.Glob(dir+"/*/*")), must(filepath.Glob(dir+"/*")), []string{dir, storage}) {
			if err := os.Chmod(path, 0); err != nil {
				t.Fatal(err)
			}
		}
	}
	trail := must(Open(dir))
	var last Event
	for _, action := range []string{"in a new segment", "in the same one"} {
		lockAll()
		last = must(trail.Record(Event{Action: action}, []byte("picture")))
	}
	lockAll()
	if picture, _, err := trail.Artifact(last.ArtifactIDs[0]); string(picture) != "picture" || len(actions(trail)) != 2 {
		t.Errorf("%q of %q: %v", picture, actions(trail), err)
	}
	lockAll()
	trail.now = func() time.Time { return time.Now().Add(2 * defaultMaxAge) }
	if trail.SetBounds(contract.AuditPolicy{}); len(must(os.ReadDir(dir))) > 0 {
		t.Error("a locked segment did not expire")
	}
}

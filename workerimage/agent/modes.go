package agent

import (
	"os"
	"path/filepath"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/storage"
)

const screenDir = contract.RuntimeDir + "/screen"

// restoreModes undoes a chmod by the shell, which Landlock does not govern, of
// what the screen, the browser and the audit trail need. A failure shows in what follows.
func restoreModes() {
	_ = storage.RestoreModes(contract.StorageDir)
	for _, path := range []string{contract.RuntimeDir, filepath.Join(contract.RuntimeDir, "browser"), screenDir} {
		_ = os.Chmod(path, 0o700)
	}
	entries, _ := os.ReadDir(screenDir)
	for _, entry := range entries {
		_ = os.Chmod(filepath.Join(screenDir, entry.Name()), 0o700)
	}
}

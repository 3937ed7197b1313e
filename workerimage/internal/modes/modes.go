// Package modes gives the worker's private files back to their owner. Landlock
// keeps confined code from opening them, but not from changing their modes.
package modes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Restore lets the owner use each path that exists. A folder goes before what it holds.
func Restore(paths ...string) (err error) {
	for _, path := range paths {
		info, statErr := os.Lstat(path)
		if statErr != nil {
			continue
		}
		needed := fs.FileMode(0o600)
		if info.IsDir() {
			needed = 0o700
		}
		if mode := info.Mode().Perm(); mode&needed != needed {
			err = errors.Join(err, os.Chmod(path, mode|needed))
		}
	}
	return err
}

// RestoreFolder restores a folder and its own entries. A failure shows in their next use.
func RestoreFolder(dir string) {
	_ = Restore(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		_ = Restore(filepath.Join(dir, entry.Name()))
	}
}

// Retry runs use. If it is denied permission, Retry restores the paths and runs it again.
func Retry(use func() error, paths ...string) error {
	err := use()
	if errors.Is(err, fs.ErrPermission) {
		_ = Restore(paths...) // the second error says more
		return use()
	}
	return err
}

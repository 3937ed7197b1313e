// Package hostpath tells whether lending one of the host's folders to a worker would expose another.
package hostpath

import (
	"os"
	"path/filepath"
)

// Contains reports whether path is folder or lies below it, through any
// symbolic links. Neither needs to exist yet.
func Contains(folder, path string) bool {
	folder, path = resolve(folder), resolve(path)
	outer, _ := os.Stat(folder)
	for ; ; path = filepath.Dir(path) {
		// SameFile sees through file systems that ignore case.
		if inner, _ := os.Stat(path); path == folder || (outer != nil && inner != nil && os.SameFile(outer, inner)) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// Overlap reports whether either contains the other.
func Overlap(a, b string) bool { return Contains(a, b) || Contains(b, a) }

func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

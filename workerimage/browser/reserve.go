package browser

import (
	"crypto/rand"
	"io"
	"os"
	"sync"
)

const (
	reserveFile = ".reserve" // no profile's name starts with a dot
	// reserveBytes holds a cookie file with thousands of ordinary cookies.
	reserveBytes = 2 << 20
)

// reserve is a file that keeps some of the storage for saving logins.
type reserve struct {
	mu   sync.Mutex
	path string
}

// fill sets the room aside, if there is any.
func (r *reserve) fill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fillLocked()
}

func (r *reserve) fillLocked() {
	file, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() < reserveBytes {
		// Zeros would take no room where files are compressed. A part is of use too.
		_, _ = io.CopyN(file, rand.Reader, reserveBytes-info.Size())
	}
}

// ensureRoomFor runs write, and if that fails, once more with the reserved room set free.
func (r *reserve) ensureRoomFor(write func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.fillLocked()
	err := write()
	if err != nil && os.Remove(r.path) == nil { // that frees an inode too
		err = write()
	}
	return err
}

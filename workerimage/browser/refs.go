package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

const (
	refsFile    = ".refs" // no profile's name starts with a dot
	refsFormat  = "v1 %d\n"
	refsReserve = 500
	// A worker starts again from e1 past this, which keeps refs short.
	refsRestart = 900_000
)

// refCounter hands out refs, and saves how far it has come: an agent may remember a ref for longer than a worker lives.
type refCounter struct {
	mu             sync.Mutex
	path           string
	last, reserved int64
}

// load continues after an earlier worker's refs.
func (c *refCounter) load(dir string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.path != "" {
		return
	}
	c.path = filepath.Join(dir, refsFile)
	saved, _ := os.ReadFile(c.path) // absent on a new computer
	if _, err := fmt.Sscanf(string(saved), refsFormat, &c.last); err != nil || c.last < 0 || c.last > refsRestart {
		c.last = 0
	}
}

func (c *refCounter) next() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	return c.last
}

func (c *refCounter) issued(ref int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ref <= c.last
}

// save covers the refs handed out so far and some more, so that few calls write.
func (c *refCounter) save() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last <= c.reserved {
		return
	}
	c.reserved = c.last + refsReserve
	// In place and at a fixed width: replacing a file can wait for the disk. A full disk must not stop the browser.
	if file, err := os.OpenFile(c.path, os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = fmt.Fprintf(file, "%-32s", fmt.Sprintf(refsFormat, c.reserved))
		_ = file.Close()
	}
}

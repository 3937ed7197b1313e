package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/caddy-computers/caddy-computers/backends"
)

const (
	revisionLifetime = time.Second
	revisionTimeout  = 2 * time.Second
)

func (f *Fleet) outdated(worker *Worker) bool {
	config := f.config.Load()
	setup := config.Setup(worker.Agent)
	if setup == nil {
		return false
	}
	current := config.revisionOf(setup.HostWorkspace)
	return current != "" && current != worker.revision
}

// revisionOf covers everything that a running worker cannot change. It is ""
// while the backend has never been able to tell.
func (c *Config) revisionOf(hostWorkspace string) string {
	backend := c.revision.get(c.Backend)
	if backend == "" {
		return ""
	}
	return digest(backend, c.Keys.WorkerPublicKey(), hostWorkspace)
}

// revisionCache spares the backend a question on each call, and keeps its last
// answer while it is out of order.
type revisionCache struct {
	mu      sync.Mutex
	value   string
	expires time.Time
}

func (r *revisionCache) get(backend backends.Backend) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.expires) {
		return r.value
	}
	ctx, cancel := context.WithTimeout(context.Background(), revisionTimeout)
	defer cancel()
	value, err := backend.Revision(ctx)
	if err == nil {
		r.value = value
	}
	r.expires = time.Now().Add(revisionLifetime)
	if ctx.Err() != nil {
		r.expires = time.Now().Add(10 * revisionTimeout) // a stalled engine must not slow every call
	}
	return r.value
}

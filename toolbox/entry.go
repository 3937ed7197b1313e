package toolbox

import (
	"context"
	"time"
)

// Entry is a source of tools: a [Stdio], [HTTP], [Shell], [Filesystem] or [Custom].
type Entry interface {
	// Validate reports what is wrong with the entry, without starting it.
	Validate() error

	traits() traits
	// open connects. ctx bounds the attempt, not the connection.
	open(ctx context.Context) (connection, error)
}

// ServerOptions are the options that MCP servers have on either transport.
type ServerOptions struct {
	// Deferred leaves the server unconnected until [Toolbox.Restart] or its status tool asks.
	Deferred bool
	// StartTimeout bounds connecting and listing the tools. Zero means 60 s.
	StartTimeout time.Duration
	// CallTimeout ends a call that reports no progress for so long. Zero means 120 s.
	CallTimeout time.Duration
	// Hint is shown by the status tool while the server is unavailable: what it needs, or how to mend it.
	Hint string
}

const (
	defaultStartTimeout = 60 * time.Second
	defaultCallTimeout  = 120 * time.Second
)

func (o ServerOptions) traitsWith(secrets redactor) traits {
	return traits{external: true, deferred: o.Deferred, startTimeout: o.StartTimeout, hint: o.Hint, secrets: secrets}
}

type traits struct {
	external     bool // it has a status tool, and its schemas are not trusted
	deferred     bool
	startTimeout time.Duration
	hint         string
	secrets      redactor
}

// connection is a started entry.
type connection interface {
	list(ctx context.Context) ([]Tool, error)
	// watch blocks until the tools may have changed, or returns why the connection or ctx ended.
	watch(ctx context.Context) error
	ping(ctx context.Context) error
	// failure is nil until the connection has broken.
	failure() error
	close()
}

// builtin is the connection of an entry that runs in this process.
type builtin struct {
	tools   []Tool
	cleanUp func()
}

func (b builtin) list(context.Context) ([]Tool, error) { return b.tools, nil }
func (b builtin) ping(context.Context) error           { return nil }
func (b builtin) failure() error                       { return nil }

func (b builtin) watch(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (b builtin) close() {
	if b.cleanUp != nil {
		b.cleanUp()
	}
}

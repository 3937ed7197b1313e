//go:build !linux

package local

import (
	"context"

	"github.com/caddy-computers/caddy-computers/backends"
)

const (
	unsupported = "the local backend needs Linux"
	useDocker   = "use `backend docker`"
)

// Start fails on this system.
func (b *Backend) Start(context.Context, backends.Spec) (*backends.Worker, error) {
	return nil, &backends.StartError{Summary: unsupported + "; " + useDocker}
}

// Stop has nothing to stop on this system.
func (b *Backend) Stop(context.Context, string) error { return nil }

// Check reports that this system cannot run local workers.
func (b *Backend) Check(context.Context) []backends.Finding {
	return []backends.Finding{{Subject: "system", Level: backends.Failure, Detail: unsupported, Remedy: useDocker}}
}

func isRunning(string) bool { return false }

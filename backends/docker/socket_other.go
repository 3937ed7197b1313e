//go:build !linux

package docker

import (
	"context"
	"errors"
	"net"
)

// dialAgent cannot work where the engine's kernel is never the gateway's.
func dialAgent(context.Context, string, int) (net.Conn, error) { return nil, errors.ErrUnsupported }

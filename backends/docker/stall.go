package docker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"github.com/caddy-computers/caddy-computers/backends"
)

const (
	pingInterval = 2 * time.Second
	pingTimeout  = 10 * time.Second
)

var errStalled = &backends.StartError{
	Summary: "the Docker engine does not answer",
	Cause:   fmt.Errorf("a ping got no reply in %v; see whether `docker version` works, or restart the engine", pingTimeout),
}

// watchEngine returns a context for one operation, which ends if the engine stalls.
// Pings tell that from slow work, such as a pull. Defer done with the operation's error.
func watchEngine(parent context.Context, engine *client.Client) (_ context.Context, done func(*error)) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pingInterval):
			}
			pinging, stop := context.WithTimeout(ctx, pingTimeout)
			if _, _ = engine.Ping(pinging); pinging.Err() != nil { // the operation meets any other failure itself
				cancel(errStalled)
			}
			stop()
		}
	}()
	return ctx, func(err *error) {
		if *err != nil && errors.Is(context.Cause(ctx), errStalled) {
			*err = errStalled
		}
		cancel(nil)
	}
}

// startExec is the client's ContainerExecAttach, which by itself waits for the engine beyond the end of ctx.
func startExec(ctx context.Context, engine *client.Client, id string) (types.HijackedResponse, error) {
	type outcome struct {
		types.HijackedResponse
		err error
	}
	started := make(chan outcome)
	go func() {
		hijacked, err := engine.ContainerExecAttach(ctx, id, container.ExecAttachOptions{})
		select {
		case started <- outcome{hijacked, err}:
		case <-ctx.Done():
			if err == nil {
				hijacked.Close()
			}
		}
	}()
	select {
	case result := <-started:
		return result.HijackedResponse, result.err
	case <-ctx.Done():
		return types.HijackedResponse{}, ctx.Err()
	}
}

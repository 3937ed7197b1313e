package docker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/caddy-computers/caddy-computers/backends"
)

const (
	// maxReason bounds the worker's own words in an error.
	maxReason = 4 << 10
	// reasonTimeout bounds the search for why a stream ended.
	reasonTimeout = 20 * time.Second
	// exitLag is how long the engine may take to record an exit and the last log lines.
	exitLag = 5 * time.Second
)

// reach opens a stream to the agent of a running container: its own socket if
// that can be had, and otherwise an exec, which passes every byte through the engine.
func (b *Backend) reach(ctx context.Context, engine *client.Client, running *container.InspectResponse) (*backends.Worker, error) {
	worker := &backends.Worker{Transport: backends.Attach, Revision: running.Config.Labels[labelRevision]}
	// A paused agent's socket would accept and stay silent, where an exec is refused.
	if !b.config.ExecOnly && !running.State.Paused {
		if conn, err := dialAgent(ctx, running.ID, running.State.Pid); err == nil {
			worker.Stream = &socketStream{Conn: conn, engine: engine, container: running.ID}
			return worker, nil
		}
	}
	stream, err := attach(ctx, engine, running.ID)
	if err != nil {
		return nil, fmt.Errorf("attaching to the worker: %w", err)
	}
	worker.Stream = stream
	return worker, nil
}

// socketStream is a connection to the agent's socket.
type socketStream struct {
	net.Conn
	engine    *client.Client
	container string
	spoken    bool
}

// Read returns the reason if the stream ends before the agent speaks.
func (s *socketStream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if s.spoken = s.spoken || n > 0; s.spoken || err == nil || errors.Is(err, net.ErrClosed) {
		return n, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), reasonTimeout)
	defer cancel()
	return 0, earlyExit(ctx, s.engine, s.container, "")
}

// earlyExit explains a worker that ended before it answered.
func earlyExit(ctx context.Context, engine *client.Client, id, complaint string) error {
	summary := "the worker ended before it answered"
	waiting, cancel := context.WithTimeout(ctx, exitLag)
	defer cancel()
	exited, failed := engine.ContainerWait(waiting, id, container.WaitConditionNotRunning)
	var reason bytes.Buffer
	select {
	case exit := <-exited:
		fmt.Fprintf(&reason, "exit status %d\n", exit.StatusCode)
	case err := <-failed:
		fmt.Fprintf(&reason, "no exit status (%v)\n", err)
	}
	if found, err := engine.ContainerInspect(ctx, id); err == nil && found.State.OOMKilled {
		summary = "the worker ran out of memory"
	}
	if log, err := engine.ContainerLogs(ctx, id, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "10"}); err == nil {
		_, _ = stdcopy.StdCopy(&reason, &reason, io.LimitReader(log, maxReason))
		log.Close()
	}
	return &backends.StartError{Summary: summary, Cause: fmt.Errorf("%q", strings.TrimSpace(reason.String()+complaint))}
}

package docker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
)

const (
	// maxReason bounds the worker's own words in an error.
	maxReason = 4 << 10
	// reasonTimeout bounds the search for why a stream ended.
	reasonTimeout = 20 * time.Second
	// exitLag is how long the engine may take to record an exit and the last log lines.
	exitLag = 5 * time.Second
)

// attach runs `computer-agent attach` in a container. Closing the stream
// closes that process's input, which ends it.
func attach(ctx context.Context, engine *client.Client, id, revision string) (*backends.Worker, error) {
	exec, err := engine.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: []string{contract.AgentPath, "attach"}, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, fmt.Errorf("attaching to the worker: %w", err)
	}
	hijacked, err := startExec(ctx, engine, exec.ID)
	if err != nil {
		return nil, fmt.Errorf("attaching to the worker: %w", err)
	}
	return &backends.Worker{Transport: backends.Attach, Revision: revision, Stream: &stream{
		conn: hijacked.Conn, output: demultiplexer{source: hijacked.Reader}, engine: engine, container: id, exec: exec.ID,
	}}, nil
}

// stream is the standard input and output of an exec.
type stream struct {
	conn            net.Conn
	engine          *client.Client
	container, exec string
	closed          atomic.Bool

	// Only Read uses these.
	output  demultiplexer
	spoken  bool
	failure error
}

func (s *stream) Read(p []byte) (int, error) {
	if s.failure != nil {
		return 0, s.failure
	}
	if !s.spoken {
		if s.failure = s.awaitFirstWord(); s.failure != nil {
			return 0, s.failure
		}
		s.spoken = true
	}
	return s.output.Read(p)
}

// awaitFirstWord returns the reason if the stream ends before the agent speaks.
func (s *stream) awaitFirstWord() error {
	first, err := s.output.peek()
	if s.closed.Load() {
		return net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(context.Background(), reasonTimeout)
	defer cancel()
	if err != nil {
		return earlyExit(ctx, s.engine, s.container, s.output.complaints.String())
	}
	// When an exec cannot start, the engine says so in one line of its standard output.
	if bytes.HasSuffix(first, []byte("\r\n")) {
		if exec, err := s.engine.ContainerExecInspect(ctx, s.exec); err != nil || !exec.Running && exec.Pid == 0 {
			return earlyExit(ctx, s.engine, s.container, string(first))
		}
	}
	return nil
}

func (s *stream) Write(p []byte) (int, error) { return s.conn.Write(p) }

func (s *stream) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	return s.conn.Close()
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

// demultiplexer reads standard output from the engine's framing, straight into
// the caller's buffer. stdcopy would cost a goroutine, a pipe and two copies.
type demultiplexer struct {
	source *bufio.Reader
	// remaining counts the unread bytes of the current frame.
	remaining int64
	// complaints is the start of what came on the other streams.
	complaints bytes.Buffer
}

func (d *demultiplexer) Read(p []byte) (int, error) {
	if err := d.advance(); err != nil {
		return 0, err
	}
	n, err := d.source.Read(p[:min(int64(len(p)), d.remaining)])
	d.remaining -= int64(n)
	return n, midFrame(err)
}

// peek waits for output, and returns what has arrived of it without consuming it.
func (d *demultiplexer) peek() ([]byte, error) {
	if err := d.advance(); err != nil {
		return nil, err
	}
	return d.source.Peek(int(min(d.remaining, int64(d.source.Size()))))
}

// advance skips to the next byte of standard output.
func (d *demultiplexer) advance() error {
	for d.remaining == 0 {
		header, err := d.source.Peek(8)
		if err != nil {
			if len(header) > 0 {
				return midFrame(err)
			}
			return err
		}
		kind, size := stdcopy.StdType(header[0]), int64(binary.BigEndian.Uint32(header[4:]))
		_, _ = d.source.Discard(len(header))
		if kind == stdcopy.Stdout {
			d.remaining = size
			continue
		}
		kept := min(size, int64(maxReason-d.complaints.Len()))
		if _, err := io.CopyN(&d.complaints, d.source, kept); err != nil {
			return midFrame(err)
		}
		if _, err := io.CopyN(io.Discard, d.source, size-kept); err != nil {
			return midFrame(err)
		}
	}
	return nil
}

func midFrame(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

package docker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// attach runs `computer-agent attach` in a container. Closing the stream
// closes that process's input, which ends it.
func attach(ctx context.Context, engine *client.Client, id string) (*execStream, error) {
	exec, err := engine.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: []string{contract.AgentPath, "attach"}, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, err
	}
	hijacked, err := startExec(ctx, engine, exec.ID)
	if err != nil {
		return nil, err
	}
	return &execStream{conn: hijacked.Conn, output: demultiplexer{source: hijacked.Reader}, engine: engine, container: id, exec: exec.ID}, nil
}

// execStream is the standard input and output of an exec.
type execStream struct {
	conn            net.Conn
	engine          *client.Client
	container, exec string
	closed          atomic.Bool

	// Only Read uses these.
	output  demultiplexer
	spoken  bool
	failure error
}

func (s *execStream) Read(p []byte) (int, error) {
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
func (s *execStream) awaitFirstWord() error {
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

func (s *execStream) Write(p []byte) (int, error) { return s.conn.Write(p) }

func (s *execStream) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	return s.conn.Close()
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

package toolbox

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// exitGrace is how long a server has to exit by itself once its input is closed.
	exitGrace = 2 * time.Second
	// exitNewsWait is how long a broken pipe waits to be explained by the server's exit.
	exitNewsWait    = 10 * time.Second
	stderrTailBytes = 2 << 10
)

// Stdio is an entry for an MCP server that runs as a child process.
type Stdio struct {
	Command string
	Args    []string
	// Env is added to the inherited environment. Its values are treated as
	// secrets, and removed from errors.
	Env map[string]string
	// Dir is the server's working directory. Empty means this process's.
	Dir string
	// Launcher, if set, starts the server. No other entry may use it.
	Launcher Launcher
	ServerOptions
}

// Validate reports what is wrong with the entry.
func (s Stdio) Validate() error {
	if strings.TrimSpace(s.Command) == "" {
		return errors.New("a stdio server needs a command")
	}
	if strings.ContainsRune(s.Command+s.Dir+strings.Join(s.Args, ""), 0) {
		return errors.New("the command, its arguments and its folder cannot hold a NUL character")
	}
	return validateEnv(s.Env)
}

func (s Stdio) traits() traits { return s.traitsWith(s.secrets()) }

func (s Stdio) secrets() redactor { return newRedactor(slices.Collect(maps.Values(s.Env))) }

func (s Stdio) open(ctx context.Context) (connection, error) {
	server, err := s.launch()
	if err != nil {
		return nil, err
	}
	r := newRemote(s.ServerOptions)
	r.hangUp = server.end
	r.explain = func(err error) error {
		select {
		case <-server.exited:
			return server.exit
		case <-r.broken.Done():
			return r.failure()
		case <-time.After(exitNewsWait):
			return err
		}
	}
	messages, feed := io.Pipe()
	go func() {
		if err := copyMessages(feed, server.stdout, &r.budget); err != nil {
			r.fail(err)
		}
		feed.Close()
	}()
	go func() {
		<-server.exited // its children may keep the output open
		r.fail(server.exit)
	}()
	return r.connect(ctx, &mcp.IOTransport{Reader: messages, Writer: server.stdin, MaxLineLength: 2 * maxMessageBytes})
}

// copyMessages passes on the lines that are messages, since many servers also print banners and logs.
func copyMessages(to io.Writer, from io.Reader, budget *messageBudget) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		if err := budget.spend(1, len(lines.Bytes())); err != nil {
			return err
		}
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark)))
		if !bytes.HasPrefix(line, []byte("{")) || !bytes.Contains(line, []byte(`"jsonrpc"`)) {
			continue
		}
		if !json.Valid(line) {
			return errors.New("the server sent a message that is not valid JSON")
		}
		if _, err := to.Write(slices.Concat(line, []byte("\n"))); err != nil {
			return nil // the session has ended, and knows why
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the server sent a message over %d MiB", maxMessageBytes>>20)
	}
	return nil
}

type serverProcess struct {
	launcher      Launcher
	stdin, stdout *os.File
	stderr        *capture
	exited        chan struct{}
	exit          error // set before exited closes
}

func (s Stdio) launch() (*serverProcess, error) {
	secrets := s.secrets()
	stderr, err := newCapture(0, stderrTailBytes+secrets.longest())
	if err != nil {
		return nil, err
	}
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	defer childIn.Close()
	defer childOut.Close()

	cmd := exec.Command(s.Command, s.Args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.Dir, childIn, childOut, stderr.writer
	server := &serverProcess{launcher: orDefault(s.Launcher), stdin: stdin, stdout: stdout, stderr: stderr, exited: make(chan struct{})}
	cmd.Env = environment(server.launcher.Environ(), s.Env)
	var wait func() (int, error)
	if err = errors.Join(inErr, outErr); err == nil {
		wait, err = server.launcher.Start(context.Background(), cmd)
	}
	if err != nil {
		stderr.finish()
		server.release()
		return nil, fmt.Errorf("starting the server: %w", err)
	}
	go func() {
		defer close(server.exited)
		code, err := wait()
		stderr.finish()
		if err != nil {
			server.exit = fmt.Errorf("the server was lost: %w", err)
		} else {
			server.exit = fmt.Errorf("the server exited with status %d%s", code, lastWords(stderr, secrets))
		}
	}()
	return server, nil
}

func lastWords(stderr *capture, secrets redactor) string {
	_, dropped, tail := stderr.parts()
	words := secrets.redact(string(tail))
	if dropped > 0 { // the cut may have gone through a secret
		words = words[min(len(words), secrets.longest()):]
	}
	if words = strings.TrimSpace(words); words == "" {
		return ""
	}
	return ": " + words
}

func (p *serverProcess) end() {
	go p.stdin.Close() // on Windows this waits for a blocked write
	select {
	case <-p.exited:
	case <-time.After(exitGrace):
	}
	p.release()
	<-p.exited
}

func (p *serverProcess) release() {
	p.launcher.KillAll()
	p.stdin.Close()
	p.stdout.Close()
	go p.stderr.reader.Close()
}

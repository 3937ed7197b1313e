package browser

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-rod/rod/lib/cdp"
	"github.com/go-rod/rod/lib/utils"
)

// A page decides how large its messages are, so larger ones are dropped.
const (
	maxEventBytes = 2 << 20
	maxReplyBytes = 48 << 20
)

// writeLimit is how long a wedged Chromium may leave its pipe full.
const writeLimit = time.Minute

type params = map[string]any

// conn is CDP over Chromium's pipes. Commands reach Chromium in the order in
// which they were started, and an event is handled before any later reply is
// delivered.
type conn struct {
	client  *cdp.Client
	in      *bufio.Reader
	out     *os.File
	onEvent func(*cdp.Event) // must not wait for a reply

	ctx     context.Context // ends with the pipe
	cancel  context.CancelFunc
	drained chan struct{} // closed after the last event

	order sync.Mutex // held from start until the command is written
}

func newConn(in, out *os.File, onEvent func(*cdp.Event)) *conn {
	c := &conn{client: cdp.New().Logger(utils.LoggerQuiet), in: bufio.NewReaderSize(in, 64<<10), out: out, onEvent: onEvent, drained: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Send is the writing half of rod's transport.
func (c *conn) Send(message []byte) error {
	defer c.order.Unlock()
	_ = c.out.SetWriteDeadline(time.Now().Add(writeLimit)) // fails only once the pipe is closed
	_, err := c.out.Write(append(message, 0))
	if err != nil {
		c.out.Close() // half a message spoils the stream, and later commands must not wait in turn
		c.cancel()
	}
	return err
}

// Read is the reading half of rod's transport. It returns only replies.
func (c *conn) Read() ([]byte, error) {
	for {
		message, err := readMessage(c.in)
		if err != nil {
			c.cancel()
			close(c.drained)
			return nil, err
		}
		if isReply(message) {
			return message, nil
		}
		var event cdp.Event
		if json.Unmarshal(message, &event) == nil {
			c.onEvent(&event)
		}
	}
}

func isReply(message []byte) bool { return bytes.HasPrefix(message, []byte(`{"id":`)) }

// readMessage returns the next NUL-ended message. An oversized reply becomes
// an error reply, and an oversized event an empty message.
func readMessage(in *bufio.Reader) ([]byte, error) {
	var message []byte
	oversized := false
	for {
		chunk, err := in.ReadSlice(0)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if !oversized {
			if len(chunk) > cap(message)-len(message) {
				message = slices.Grow(message, len(message)+len(chunk)) // append would grow it by a quarter
			}
			message = append(message, chunk...)
			oversized = len(message) > maxReplyBytes || len(message) > maxEventBytes && !isReply(message)
		}
		switch {
		case err != nil:
		case !oversized:
			return message[:len(message)-1], nil
		case isReply(message):
			id, _, _ := bytes.Cut(message[:32], []byte(","))
			return fmt.Appendf(nil, `%s,"error":{"message":"the result is over %d MiB"}}`, id, maxReplyBytes>>20), nil
		default:
			return nil, nil
		}
	}
}

// pending is a command that has been sent.
type pending struct {
	done    chan struct{}
	abandon context.CancelFunc
	result  []byte
	err     error
}

// start sends a command without waiting for its reply.
func (c *conn) start(session, method string, arguments params) *pending {
	ctx, cancel := context.WithTimeout(c.ctx, commandLifetime)
	p := &pending{done: make(chan struct{}), abandon: cancel}
	if arguments == nil {
		arguments = params{}
	}
	encoded, err := json.Marshal(arguments)
	if err != nil {
		p.err = err
		close(p.done)
		return p
	}
	c.order.Lock()
	go func() {
		defer close(p.done)
		defer cancel()
		p.result, p.err = c.client.Call(ctx, session, method, json.RawMessage(encoded))
		if refusal, ok := errors.AsType[*cdp.Error](p.err); ok {
			p.err = &protocolError{refusal.Message}
		} else if p.err != nil && ctx.Err() != context.DeadlineExceeded {
			p.err = errBrowserGone
		}
	}()
	return p
}

// decode returns the outcome of a command that is done.
func (p *pending) decode(result any) error {
	if p.err != nil || result == nil {
		return p.err
	}
	return json.Unmarshal(p.result, result)
}

func (p *pending) wait(ctx context.Context, result any) error {
	select {
	case <-p.done:
		return p.decode(result)
	case <-ctx.Done():
		p.abandon()
		return context.Cause(ctx)
	}
}

// protocolError is Chromium's refusal of a command.
type protocolError struct{ message string }

func (e *protocolError) Error() string { return e.message }

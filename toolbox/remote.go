package toolbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// protocolVersion is the last with pings, which health relies on.
	protocolVersion = "2025-11-25"
	pingTimeout     = 5 * time.Second
	maxMessageBytes = 16 << 20
	maxTools        = 1000
	maxListBytes    = 4 << 20
)

// remote is a connection to an MCP server.
type remote struct {
	callTimeout time.Duration
	session     *mcp.ClientSession
	// hangUp ends the transport, however the server behaves.
	hangUp func()
	// explain may replace a transport's error with its cause, such as the server's exit.
	explain func(error) error

	broken      context.Context // its cause is the failure
	fail        context.CancelCauseFunc
	listChanged chan struct{}
	budget      messageBudget
	lastToken   atomic.Int64
	listeners   sync.Map // progress token to chan *mcp.ProgressNotificationParams
}

func newRemote(options ServerOptions) *remote {
	r := &remote{
		callTimeout: cmp.Or(options.CallTimeout, defaultCallTimeout),
		listChanged: make(chan struct{}, 1),
		explain:     func(err error) error { return err },
	}
	r.broken, r.fail = context.WithCancelCause(context.Background())
	return r
}

func (r *remote) connect(ctx context.Context, transport mcp.Transport) (connection, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "toolbox", Version: "1"}, &mcp.ClientOptions{
		Capabilities:                &mcp.ClientCapabilities{},
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { notify(r.listChanged) },
		ProgressNotificationHandler: r.relayProgress,
	})
	session, err := request(ctx, r, func(ctx context.Context) (*mcp.ClientSession, error) {
		session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: protocolVersion})
		if err == nil {
			context.AfterFunc(r.broken, func() { session.Close() })
		}
		return session, err
	})
	if err != nil {
		r.close()
		return nil, err
	}
	r.session = session
	go func() { r.fail(r.explain(cmp.Or(session.Wait(), mcp.ErrConnectionClosed))) }()
	return r, nil
}

// request runs send apart, since the SDK blocks on a server that does not read
// and trusts one not to send nulls.
func request[T any](ctx context.Context, r *remote, send func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	r.budget.credit()
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			if recover() != nil {
				done <- outcome{err: errors.New("the server's answer is malformed")}
			}
		}()
		value, err := send(ctx)
		if err != nil && ctx.Err() == nil && !isAnswer(err) {
			err = r.explain(err)
		}
		done <- outcome{value, err}
	}()
	var none T
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case <-r.broken.Done():
		select { // an answer may have come just before the end
		case result := <-done:
			if result.err == nil {
				return result.value, result.err
			}
		case <-time.After(100 * time.Millisecond):
		}
		return none, r.failure()
	}
}

// isAnswer tells a server's own error from the failure to reach it.
func isAnswer(err error) bool {
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	const rejectedByTransport, serverClosing, clientClosing = -32005, -32004, -32003 // the SDK's own codes
	return ok && answer.Code != rejectedByTransport && answer.Code != serverClosing && answer.Code != clientClosing
}

func (r *remote) list(ctx context.Context) ([]Tool, error) {
	if offers := r.session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return nil, nil
	}
	var tools []Tool
	cursor, size := "", 0
	for range maxTools {
		page, err := request(ctx, r, func(ctx context.Context) (*mcp.ListToolsResult, error) {
			return r.session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		})
		if err != nil {
			return nil, fmt.Errorf("listing the tools: %w", err)
		}
		encoded, _ := json.Marshal(page.Tools)
		if size += len(encoded); size > maxListBytes || len(tools)+len(page.Tools) > maxTools {
			break
		}
		for _, schema := range page.Tools {
			if schema != nil {
				tools = append(tools, Tool{Schema: schema, Handler: r.handler(schema.Name)})
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the server's list of tools exceeds %d tools or pages, or %d MiB", maxTools, maxListBytes>>20)
}

func (r *remote) handler(name string) Handler {
	return func(ctx context.Context, args json.RawMessage, progress Progress) *mcp.CallToolResult {
		if args = bytes.TrimSpace(args); len(args) == 0 || string(args) == "null" {
			args = json.RawMessage("{}")
		}
		if args[0] != '{' || !json.Valid(args) {
			return errorResult("the arguments must be a JSON object")
		}
		var refused atomic.Bool
		result, err := r.call(context.WithValue(ctx, refusedKey{}, &refused), &mcp.CallToolParams{Name: name, Arguments: args}, progress)
		switch {
		case err == nil:
			if result.Content == nil {
				result.Content = []mcp.Content{}
			}
			return result
		case refused.Load():
			r.fail(errNotDelivered)
			return undelivered
		case ctx.Err() == nil && !isAnswer(err):
			if silence := r.ping(ctx); silence != nil && ctx.Err() == nil {
				r.fail(err)
			}
		}
		if errors.Is(err, context.Canceled) { // perhaps because another call found the connection broken
			err = cmp.Or(r.failure(), err)
		}
		return errorResult("%s failed: %v", name, err)
	}
}

func (r *remote) call(ctx context.Context, params *mcp.CallToolParams, progress Progress) (result *mcp.CallToolResult, err error) {
	token := strconv.FormatInt(r.lastToken.Add(1), 10)
	params.Meta = mcp.Meta{"progressToken": token}
	news := make(chan *mcp.ProgressNotificationParams, 64)
	r.listeners.Store(token, news)
	defer r.listeners.Delete(token)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.NewTimer(r.callTimeout)
	defer silence.Stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = request(ctx, r, func(ctx context.Context) (*mcp.CallToolResult, error) {
			return r.session.CallTool(ctx, params)
		})
	}()
	for {
		select {
		case update := <-news:
			silence.Reset(r.callTimeout)
			progress(update.Progress, update.Total, update.Message)
		case <-silence.C:
			tooLong := fmt.Errorf("the server gave no answer and no progress for %v", r.callTimeout)
			cancel(tooLong)
			if <-done; err != nil {
				err = tooLong
			}
			return result, err
		case <-done:
			for range len(news) {
				update := <-news
				progress(update.Progress, update.Total, update.Message)
			}
			return result, err
		}
	}
}

func (r *remote) relayProgress(_ context.Context, notification *mcp.ProgressNotificationClientRequest) {
	if notification.Params == nil {
		return
	}
	token, _ := notification.Params.ProgressToken.(string)
	if listener, ok := r.listeners.Load(token); ok {
		select {
		case listener.(chan *mcp.ProgressNotificationParams) <- notification.Params:
		default: // a slow caller misses news rather than holding up the others
		}
	}
}

func (r *remote) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := request(ctx, r, func(ctx context.Context) (any, error) { return nil, r.session.Ping(ctx, nil) })
	if err == nil || isAnswer(err) {
		return nil
	}
	if ctx.Err() == nil {
		r.fail(err)
	}
	return err
}

func (r *remote) watch(ctx context.Context) error {
	select {
	case <-r.listChanged:
		return nil
	case <-r.broken.Done():
		return r.failure()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *remote) failure() error { return context.Cause(r.broken) }

func (r *remote) close() {
	r.fail(errors.New("the entry was stopped"))
	r.hangUp()
}

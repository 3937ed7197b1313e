package link

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const requestTimeout = 30 * time.Second

// Mux holds the operations that one end offers. Register them all before Serve.
type Mux struct {
	handlers map[string]func(context.Context, *Link, *yamux.Stream)
}

func (m *Mux) serve(ctx context.Context, l *Link, stream *yamux.Stream) {
	_ = stream.SetReadDeadline(time.Now().Add(requestTimeout))
	var name string
	if err := readValue(stream, kindName, &name, 256); err != nil {
		_ = stream.Reset()
		return
	}
	if handler, ok := m.handlers[name]; ok {
		handler(ctx, l, stream)
		return
	}
	_ = writeFrame(stream, kindAccepted, None{}, SmallFrame)
	_ = writeFrame(stream, kindError, ErrUnknownOp, SmallFrame)
	stream.Close()
}

func (op Op[Request, Result]) register(m *Mux, run func(context.Context, *Link, *yamux.Stream, Request)) {
	if m.handlers == nil {
		m.handlers = map[string]func(context.Context, *Link, *yamux.Stream){}
	}
	m.handlers[op.Name] = func(ctx context.Context, l *Link, stream *yamux.Stream) {
		var request Request
		if readValue(stream, kindRequest, &request, op.limit()) != nil || writeFrame(stream, kindAccepted, None{}, SmallFrame) != nil {
			_ = stream.Reset()
			return
		}
		_ = stream.SetReadDeadline(time.Time{})
		run(ctx, l, stream, request)
	}
}

// answer writes the outcome and reports whether a result went out.
func (op Op[Request, Result]) answer(stream *yamux.Stream, result Result, err error) bool {
	if err == nil {
		if err = writeFrame(stream, kindResult, result, op.limit()); err == nil {
			return true
		}
	}
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = ErrFailed.With(err.Error())
	}
	_ = writeFrame(stream, kindError, failure, SmallFrame)
	return false
}

type progressKey struct{}

// Report sends progress to the caller of the operation that ctx belongs to.
func Report(ctx context.Context, report Progress) {
	if send, ok := ctx.Value(progressKey{}).(chan Progress); ok {
		select {
		case send <- report:
		default: // the caller is slow, and a later report will do as well
		}
	}
}

// Handle offers the operation to Call and Watch. The handler's context ends
// when the caller gives up.
func (op Op[Request, Result]) Handle(m *Mux, handler func(context.Context, Request) (Result, error)) {
	op.register(m, func(ctx context.Context, _ *Link, stream *yamux.Stream, request Request) {
		defer stream.Close()
		reports, reported := make(chan Progress, 16), make(chan struct{})
		ctx, cancel := context.WithCancel(context.WithValue(ctx, progressKey{}, reports))
		go func() {
			_, _ = stream.Read(make([]byte, 1))
			cancel()
		}()
		go func() {
			defer close(reported)
			for ctx.Err() == nil || len(reports) > 0 {
				select {
				case report := <-reports:
					_ = writeFrame(stream, kindProgress, report, SmallFrame)
				case <-ctx.Done():
				}
			}
		}()
		result, err := handler(ctx, request)
		cancel()
		<-reported
		op.answer(stream, result, err)
	})
}

// HandleBody offers the operation to Send.
func (op Op[Request, Result]) HandleBody(m *Mux, handler func(context.Context, Request, io.Reader) (Result, error)) {
	op.register(m, func(ctx context.Context, _ *Link, stream *yamux.Stream, request Request) {
		defer stream.Close()
		result, err := handler(ctx, request, stream)
		_, _ = io.Copy(io.Discard, stream) // the caller reads the answer only after writing
		op.answer(stream, result, err)
	})
}

// HandleStream offers the operation to Open. Unless the handler fails, the
// function that it returns is always run, with the raw connection, which is
// closed afterwards.
func (op Op[Request, Result]) HandleStream(m *Mux, handler func(context.Context, Request) (Result, func(net.Conn), error)) {
	op.register(m, func(ctx context.Context, l *Link, stream *yamux.Stream, request Request) {
		conn := l.pieces.raw(stream)
		defer conn.Close()
		result, serve, err := handler(ctx, request)
		if !op.answer(stream, result, err) && err == nil {
			_ = stream.Reset()
		}
		if err == nil {
			serve(conn)
		}
	})
}

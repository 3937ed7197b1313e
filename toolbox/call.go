package toolbox

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (s *slot) schemas() []*mcp.Tool {
	var schemas []*mcp.Tool
	if now := s.snapshot(); now.state == Connected {
		schemas = append(schemas, now.tools.schemas...)
	}
	if s.traits.external {
		schemas = append(schemas, s.status.Schema)
	}
	return schemas
}

func (s *slot) isStatus(name string) bool {
	return s.traits.external && name == s.status.Schema.Name
}

func (s *slot) mayHave(name string) bool {
	now := s.snapshot()
	return now.state != Connected || now.tools.handlers[name] != nil || s.isStatus(name)
}

func (s *slot) call(ctx context.Context, name string, args json.RawMessage, progress Progress) *mcp.CallToolResult {
	if s.isStatus(name) {
		return s.status.Handler(ctx, args, progress)
	}
	result, failure := s.attempt(ctx, name, args, progress)
	if errors.Is(failure, errNotDelivered) {
		result, _ = s.attempt(ctx, name, args, progress)
	}
	if result.IsError {
		s.traits.secrets.scrub(result)
	}
	return result
}

// errNotDelivered marks a call that the server never ran, so that it is safe to repeat.
var errNotDelivered = errors.New("the server has forgotten the session")

// undelivered is the result of such a call. It is compared by address and never handed out.
var undelivered = new(mcp.CallToolResult)

func (s *slot) attempt(ctx context.Context, name string, args json.RawMessage, progress Progress) (result *mcp.CallToolResult, failure error) {
	if now := s.snapshot(); now.tools.handlers[name] != nil {
		s.noticeFailure(now)
		s.connectFrom(Degraded)
	}
	if err := s.settle(ctx); err != nil {
		return errorResult("%s is still starting: %v", s.namespace, err), nil
	}
	now := s.snapshot()
	if now.state != Connected {
		return s.unavailable(now), nil
	}
	handler := now.tools.handlers[name]
	if handler == nil {
		return unknownTool(name), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(now.run.ctx, cancel)()
	defer func() {
		if cause := recover(); cause != nil {
			result = errorResult("%s failed: %v", name, cause)
		}
	}()
	result = handler(ctx, args, progress)
	s.noticeFailure(now)
	switch result {
	case nil:
		return &mcp.CallToolResult{Content: []mcp.Content{}}, nil
	case undelivered:
		return errorResult("%s: %v", s.namespace, errNotDelivered), errNotDelivered
	}
	return result, nil
}

// noticeFailure degrades the slot now, so that a caller never sees a failed call beside a connected entry.
func (s *slot) noticeFailure(now snapshot) {
	if now.state == Connected {
		if err := now.conn.failure(); err != nil {
			s.degrade(now.run, err)
		}
	}
}

func (s *slot) unavailable(now snapshot) *mcp.CallToolResult {
	if s.traits.external && now.state != Stopped {
		return errorResult("%s is unavailable: %s. Call %s with connect set to true to start it.", s.namespace, now.reason(), s.status.Schema.Name)
	}
	return errorResult("%s is unavailable: %s", s.namespace, now.reason())
}

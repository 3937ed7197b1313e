package toolbox

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Server returns an MCP server that offers the toolbox's tools and tells its
// clients when they change. It stays current until the toolbox is closed, so
// make one and share it between connections.
func (t *Toolbox) Server(implementation *mcp.Implementation) *mcp.Server {
	served := &servedTools{server: mcp.NewServer(implementation, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
	})}
	// A client that lists straight after a change must not get the old list.
	served.server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" || method == "tools/call" {
				served.update(t)
			}
			return next(ctx, method, request)
		}
	})
	t.mu.Lock()
	t.served = append(t.served, served)
	t.mu.Unlock()
	served.update(t)
	return served.server
}

type servedTools struct {
	server *mcp.Server

	mu      sync.Mutex
	offered map[string]*mcp.Tool
}

func (s *servedTools) update(t *Toolbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := map[string]*mcp.Tool{}
	for _, tool := range t.Tools() {
		current[tool.Schema.Name] = tool.Schema
		if s.offered[tool.Schema.Name] != tool.Schema {
			s.server.AddTool(tool.Schema, serveTool(tool.Handler))
		}
	}
	for name := range s.offered {
		if current[name] == nil {
			s.server.RemoveTools(name)
		}
	}
	s.offered = current
}

func serveTool(handler Handler) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var relay Progress
		if token := request.Params.GetProgressToken(); token != nil {
			relay = func(progress, total float64, message string) {
				_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: token, Progress: progress, Total: total, Message: message,
				})
			}
		}
		return handler(ctx, request.Params.Arguments, relay), nil
	}
}

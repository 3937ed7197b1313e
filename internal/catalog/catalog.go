// Package catalog describes the built-in tools, so that a gateway can list them
// without starting a worker.
package catalog

import (
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// Tools returns a new slice of the built-in tools that a policy gives on an MCP route.
func Tools(route string, policy *contract.Policy) []*mcp.Tool {
	tools := []*mcp.Tool{}
	if route == contract.RouteMain {
		tools = append(tools, BrowserTools(policy.Browser)...)
		tools = append(tools, ToolboxTools(policy)...)
	}
	return tools
}

// IsToolboxName reports whether a tool is named <namespace>__<tool>.
func IsToolboxName(name string) bool { return strings.Contains(name, "__") }

// Package catalog describes the built-in tools, so that a gateway can list them
// without starting a worker.
package catalog

import (
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// Tools returns a new slice of the built-in tools that a policy gives on an MCP route.
func Tools(route string, policy *contract.Policy) []*mcp.Tool {
	if route == contract.RouteMain {
		return append([]*mcp.Tool{}, slices.Concat(BrowserTools(policy.Browser), computerTools(), ToolboxTools(policy))...)
	}
	return append([]*mcp.Tool{}, workspaceTools(route, policy)...)
}

// IsComputerName reports whether a tool is one of those that involve the user.
func IsComputerName(name string) bool {
	return strings.HasPrefix(name, "computer_") && !IsToolboxName(name)
}

// IsToolboxName reports whether a tool is named <namespace>__<tool>.
func IsToolboxName(name string) bool { return strings.Contains(name, "__") }

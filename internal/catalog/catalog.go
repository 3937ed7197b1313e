// Package catalog describes the built-in tools, so that a gateway can list them
// without starting a worker.
package catalog

import (
	"slices"
	"strings"
	"sync"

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

// Has reports whether Tools would list a name. Every call asks, so it builds no schema that it can do without.
func Has(route string, policy *contract.Policy, name string) bool {
	switch {
	case route != contract.RouteMain:
		return Find(workspaceTools(route, policy), name) != nil
	case IsToolboxName(name):
		on := policy.Filesystem && strings.HasPrefix(name, FilesystemNamespace) || policy.Shell != nil && strings.HasPrefix(name, ShellNamespace)
		return on && Find(everyToolboxTool(), name) != nil
	case IsComputerName(name):
		return Find(computerTools(), name) != nil
	}
	return Find(BrowserTools(policy.Browser), name) != nil
}

var everyToolboxTool = sync.OnceValue(func() []*mcp.Tool {
	return ToolboxTools(&contract.Policy{Filesystem: true, Shell: &contract.ShellPolicy{}})
})

// Find returns the tool that has a name, or nil.
func Find(tools []*mcp.Tool, name string) *mcp.Tool {
	if i := slices.IndexFunc(tools, func(tool *mcp.Tool) bool { return tool.Name == name }); i >= 0 {
		return tools[i]
	}
	return nil
}

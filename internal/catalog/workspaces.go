package catalog

import (
	"maps"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// workspaceTools lists the tools of Agent-Up's routes. Apps are commands, so they need the shell.
func workspaceTools(route string, policy *contract.Policy) []*mcp.Tool {
	switch {
	case route == contract.RouteAudit:
		return auditTools()
	case route == contract.RouteOrchestration && policy.Shell != nil:
		return orchestrationTools()
	case route == contract.RouteBrowser && policy.Browser.Dialect != contract.DialectOff:
		return validationTools()
	}
	return nil
}

func workspaceTool(name, description string, properties browserSchema, required ...string) *mcp.Tool {
	return &mcp.Tool{Name: name, Description: description, InputSchema: browserObject(properties, required...)}
}

func readingOnly(tool *mcp.Tool) *mcp.Tool {
	tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
	return tool
}

func withProperties(base, more browserSchema) browserSchema {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func textValue(description string) browserSchema    { return browserValue("string", description) }
func integerValue(description string) browserSchema { return browserValue("integer", description) }

const workspaceIDHelp = "From start_workspace; may be left out when there is only one"

var orchestrationTools = sync.OnceValue(func() []*mcp.Tool {
	type p = browserSchema
	which := p{
		"workspaceId":  textValue(workspaceIDHelp),
		"id":           textValue("The same as workspaceId"),
		"worktreePath": textValue("The folder that holds agent-up.json, instead of the id"),
	}
	return []*mcp.Tool{
		workspaceTool("start_workspace", `Start, or restart, the apps that a folder's agent-up.json declares. Returns the workspace's id and each app's ports and URL once they listen. `+
			`The file: {"applications":[{"name":"web","command":"python3 -m http.server $PORT"}]}. A command stays in the foreground and listens on $PORT. `+
			`An app may also have "path" (its folder), "environment" (an object), "ports" ([{"variable":"API_PORT"}], which the other apps see too; [] for none), `+
			`or "kind":"gui" with "width" and "height" for an X11 program on a display of its own.`,
			withProperties(which, p{"timeoutMs": integerValue("How long to wait for the apps; default 60000, at most 600000")})),
		workspaceTool("stop_workspace", "End a workspace's apps and everything that they started. Their console stays readable.", which),
		readingOnly(workspaceTool("get_workspace_status", "Show the state and ports of each app of a workspace.", which)),
		readingOnly(workspaceTool("list_workspaces", "List the folders that have an agent-up.json, with the state of their apps.", p{})),
		readingOnly(workspaceTool("get_workspace_console", "Read what a workspace's apps have printed, with secrets removed, and its latest audit events. Look here first when an app or a browser action fails.",
			withProperties(which, p{
				"lineLimit":  integerValue("Last lines of each app; default 200, at most 1000"),
				"auditLimit": integerValue("Default 100, at most 500"),
			}))),
	}
})

var auditTools = sync.OnceValue(func() []*mcp.Tool {
	type p = browserSchema
	scope := p{"workspaceId": textValue(""), "workdirId": textValue("The same as workspaceId")}
	return []*mcp.Tool{
		readingOnly(workspaceTool("audit_query", "Search this computer's record of tool calls and of the user's takes, releases and stops. Newest first.", withProperties(scope, p{
			"repositoryPath": textValue(""), "branch": textValue(""), "commit": textValue("A hash, or its start"),
			"kind":    textValue("browser, desktop, validation, workspace, shell, filesystem, tool, computer, audit or control"),
			"source":  textValue("mcp or user"),
			"outcome": browserChoice("", "success", "failure"),
			"from":    textValue("RFC 3339 time, or a date in UTC"), "to": textValue("Likewise; a date includes its whole day"),
			"limit":   integerValue("Default 100, at most 500"),
			"compact": browserValue("boolean", "Leave out details and paths; default true"),
		}))),
		readingOnly(workspaceTool("audit_timeline", "List the latest audit events in the order that they happened.",
			withProperties(scope, p{"limit": integerValue("Default 50, at most 500")}))),
		readingOnly(workspaceTool("audit_get_event", "Show one audit event with its details.", p{"eventId": textValue("")}, "eventId")),
		readingOnly(workspaceTool("audit_load_artifact", "Load an earlier screenshot.",
			p{"artifactId": textValue(""), "includeImage": browserValue("boolean", "Default true")}, "artifactId")),
	}
})

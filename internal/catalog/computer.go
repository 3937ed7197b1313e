package catalog

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// The tools that involve the user.
const (
	ComputerShow        = "computer_show"
	ComputerRequestHelp = "computer_request_help"
)

// How long a request for help waits. The default is under the minute after which many MCP clients give up.
const (
	DefaultHelpSeconds = 45
	MaxHelpSeconds     = 3600
)

func computerTools() []*mcp.Tool {
	harmless := false
	return []*mcp.Tool{{
		Name: ComputerRequestHelp,
		Description: "Ask the user to take over the browser for a step that only they should do: a sign-in, a one-time code, a CAPTCHA, a payment. " +
			"Open the page first, and never ask for a password in chat. Waits until the user hands back, then returns their note and the page as it now is. " +
			"If the time runs out the request stays open; call again to go on waiting.",
		InputSchema: map[string]any{
			"type": "object",
			"properties": map[string]any{
				"reason": map[string]any{
					"type": "string", "maxLength": contract.MaxReasonChars,
					"description": "What the user should do, in a sentence addressed to them. Repeat it unchanged to go on waiting.",
				},
				"wait_seconds": map[string]any{
					"type": "number", "minimum": 0, "maximum": MaxHelpSeconds, "default": DefaultHelpSeconds,
					"description": "How long to wait. With 0, the request is raised and the call returns at once.",
				},
			},
			"required": []string{"reason"},
		},
		Annotations: &mcp.ToolAnnotations{Title: "Ask the user for help", DestructiveHint: &harmless},
	}, {
		Name:        ComputerShow,
		Description: "Invite the user to watch this computer's screen. Returns the address of its panel, which holds no credential and is safe to put in a message.",
		InputSchema: map[string]any{"type": "object", "properties": map[string]any{}},
		Annotations: &mcp.ToolAnnotations{Title: "Show the computer", DestructiveHint: &harmless},
	}}
}

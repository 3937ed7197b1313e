package agent

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

type human struct{}

func newHuman() *human { return &human{} }

func (*human) changed() {}

func (*agent) offerHuman(*link.Mux) {}

func (*agent) callComputerTool(context.Context, *contract.Policy, contract.ToolCall) *mcp.CallToolResult {
	return contract.ErrorResult("There is no such tool.")
}

package catalog

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

func workspaceTools(string, *contract.Policy) []*mcp.Tool { return nil }

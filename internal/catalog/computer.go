package catalog

import "github.com/modelcontextprotocol/go-sdk/mcp"

func computerTools() []*mcp.Tool { return nil }

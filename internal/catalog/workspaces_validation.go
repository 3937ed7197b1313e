package catalog

import (
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var validationTools = sync.OnceValue(func() []*mcp.Tool { return nil })

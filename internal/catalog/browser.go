package catalog

import (
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// BrowserTools lists the tools of the policy's dialect, less its disabled
// groups. Each input schema is a map[string]any that the caller must not change.
func BrowserTools(p contract.BrowserPolicy) []*mcp.Tool {
	switch p.Dialect {
	case contract.DialectOff:
		return nil
	case contract.DialectAction:
		return []*mcp.Tool{browserControlTool(p.DisabledGroups)}
	}
	var tools []*mcp.Tool
	for _, t := range browserMCPTools() {
		if slices.Contains(p.DisabledGroups, t.group) {
			continue
		}
		tool := &mcp.Tool{Name: t.name, Description: t.description, InputSchema: t.input}
		if t.readOnly {
			tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
		}
		tools = append(tools, tool)
	}
	return tools
}

type browserSchema = map[string]any

func browserValue(kind, description string) browserSchema {
	schema := browserSchema{"type": kind}
	if description != "" {
		schema["description"] = description
	}
	return schema
}

func browserChoice(description string, choices ...string) browserSchema {
	schema := browserValue("string", description)
	schema["enum"] = choices
	return schema
}

func browserList(description string, items browserSchema) browserSchema {
	schema := browserValue("array", description)
	schema["items"] = items
	return schema
}

func browserObject(properties browserSchema, required ...string) browserSchema {
	schema := browserSchema{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

// browserTargeted adds the properties that name an element.
func browserTargeted(properties browserSchema) browserSchema {
	all := browserSchema{
		"target":  browserValue("string", "Ref from a snapshot (e12) or a unique CSS selector"),
		"element": browserValue("string", "The element in words"),
	}
	maps.Copy(all, properties)
	return all
}

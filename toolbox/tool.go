package toolbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Progress receives news of a running call. total is 0 when it is unknown.
type Progress func(progress, total float64, message string)

// Handler runs a tool. A failure is a result with IsError set. progress may be nil.
type Handler func(ctx context.Context, args json.RawMessage, progress Progress) *mcp.CallToolResult

// Tool is a tool's description, which must not be modified, and its handler.
type Tool struct {
	Schema  *mcp.Tool
	Handler Handler
}

// Provider is a source of tools. A [Toolbox], a [Shell] and a [Filesystem] each are one.
type Provider interface {
	Tools() []Tool
}

// Custom is an entry for tools that run in this process. The provider is asked
// for them each time that the entry starts.
type Custom struct {
	Provider Provider
}

// Validate reports what is wrong with the entry.
func (c Custom) Validate() error {
	if c.Provider == nil {
		return errors.New("a custom entry needs a Provider")
	}
	return nil
}

func (c Custom) traits() traits { return traits{} }

func (c Custom) open(context.Context) (connection, error) {
	return builtin{tools: c.Provider.Tools()}, nil
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func errorResult(format string, args ...any) *mcp.CallToolResult {
	result := textResult(fmt.Sprintf(format, args...))
	result.IsError = true
	return result
}

func jsonResult(value any) *mcp.CallToolResult {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return errorResult("encoding the result: %v", err)
	}
	return textResult(strings.TrimSuffix(text.String(), "\n"))
}

// decodeArguments refuses unknown names, since a misspelt option would otherwise be dropped in silence.
func decodeArguments(args json.RawMessage, into any) error {
	if len(bytes.TrimSpace(args)) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(args))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return errors.New("the arguments must be a JSON object")
		}
		return fmt.Errorf("the argument %q cannot be of type %s; see the tool's schema", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("invalid arguments (%w); see the tool's schema", err)
	}
	return nil
}

type object = map[string]any

func property(kind, description string) object {
	return object{"type": kind, "description": description}
}

func objectSchema(properties object, required ...string) object {
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

package browsertools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxArgumentBytes = 8 << 20

// olderNames maps parameters of earlier Playwright MCP releases to today's.
var olderNames = map[string]string{"ref": "target", "startRef": "startTarget", "endRef": "endTarget", "selector": "target"}

// remarks are parameters that models and clients add to any call, and that change nothing about what it does.
var remarks = []string{"element", "description", "reason", "intent", "explanation", "random_string", "timeout", "_meta"}

// decodeArguments checks arguments against a tool's schema. It mends what
// models commonly get wrong: nulls, quoted numbers, letter case, lone values for lists, and lists or objects sent as text.
func decodeArguments(tool *mcp.Tool, raw json.RawMessage, into any) error {
	if len(raw) > maxArgumentBytes {
		return fmt.Errorf("the arguments are over %d MiB", maxArgumentBytes>>20)
	}
	var value any
	if len(bytes.TrimSpace(raw)) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return fmt.Errorf("the arguments are not JSON: %w", err)
		}
	}
	if value == nil {
		value = map[string]any{}
	}
	schema, _ := tool.InputSchema.(map[string]any)
	value, err := conform(schema, value, "the arguments")
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func conform(schema map[string]any, value any, name string) (any, error) {
	kind, _ := schema["type"].(string)
	text, isText := value.(string)
	switch value.(type) {
	case json.Number, bool:
		text, isText = fmt.Sprint(value), true
	}
	if isText && (kind == "array" && strings.HasPrefix(text, "[") || kind == "object") && json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
	}
	switch kind {
	case "string":
		choices, limited := schema["enum"].([]string)
		if isText && !limited {
			return text, nil
		}
		for _, choice := range choices {
			if strings.EqualFold(choice, strings.TrimSpace(text)) || choice == "jpeg" && strings.EqualFold(text, "jpg") {
				return choice, nil
			}
		}
		if limited {
			return nil, fmt.Errorf("%s must be one of: %s", name, strings.Join(choices, ", "))
		}
	case "boolean":
		if flag, err := strconv.ParseBool(strings.TrimSpace(text)); err == nil {
			return flag, nil
		}
	case "number", "integer":
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err == nil && math.Abs(number) > 1e9 {
			return nil, fmt.Errorf("%s is too large", name)
		}
		if err == nil && !math.IsNaN(number) && (kind == "number" || number == math.Trunc(number)) {
			if number == 0 {
				number = 0 // not -0, which is no integer to encoding/json
			}
			return number, nil
		}
	case "array":
		items, ok := value.([]any)
		if !ok {
			items = []any{value}
		}
		if len(items) > 1000 {
			return nil, fmt.Errorf("%s has over 1000 items", name)
		}
		itemSchema, _ := schema["items"].(map[string]any)
		for i := range items {
			var err error
			if items[i], err = conform(itemSchema, items[i], fmt.Sprintf("%s[%d]", name, i)); err != nil {
				return nil, err
			}
		}
		return items, nil
	case "object":
		if object, ok := value.(map[string]any); ok {
			return conformObject(schema, object, name)
		}
	}
	return nil, fmt.Errorf("%s must be of type %s", name, kind)
}

func conformObject(schema, object map[string]any, name string) (any, error) {
	properties, _ := schema["properties"].(map[string]any)
	conformed := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		value := object[key]
		if newer := olderNames[key]; properties[key] == nil && properties[newer] != nil {
			if object[newer] != nil && object[newer] != "" {
				continue
			}
			key = newer
		} else if value == "" && conformed[key] != nil {
			continue // its older name gave it
		}
		property, known := properties[key].(map[string]any)
		if !known {
			property, known = schema["additionalProperties"].(map[string]any)
		}
		if choices, _ := property["enum"].([]string); value == nil && slices.Contains(choices, "default") {
			value = "default"
		}
		// Some clients send every parameter, with "" for the unused. A field's kind is read from the page.
		unused := value == nil || value == "" && (property["type"] != "string" || property["enum"] != nil)
		if unused || !known && (value == false || slices.Contains(remarks, key)) || key == "type" && properties["value"] != nil {
			continue
		}
		if !known {
			return nil, fmt.Errorf("%q is not a parameter of %s; the parameters are: %s", cut(key, 100), name, strings.Join(slices.Sorted(maps.Keys(properties)), ", "))
		}
		var err error
		if conformed[key], err = conform(property, value, cut(key, 100)); err != nil {
			return nil, err
		}
	}
	required, _ := schema["required"].([]string)
	for _, key := range required {
		if conformed[key] == nil {
			return nil, fmt.Errorf("%s is required in %s", key, name)
		}
	}
	return conformed, nil
}

package toolbox

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var schemaRepairs = map[string]string{
	`{}`: `{"properties":{},"type":"object"}`,
	`{"properties":{"pattern":{"pattern":"(?!x)"},"b":{"pattern":"^b"}}}`:                            `{"properties":{"b":{"pattern":"^b"},"pattern":{}},"type":"object"}`,
	`{"oneOf":[{"properties":{"a":{"const":1}},"required":["a"]},{"properties":{"a":{"const":2}}}]}`: `{"properties":{"a":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}`,
	`{"required":["a"],"allOf":[{"$ref":"#/d"}],"d":{"properties":{"a":{}},"required":["a"]}}`:       `{"d":{"properties":{"a":{}},"required":["a"]},"properties":{"a":{}},"required":["a"],"type":"object"}`,
}

func TestSchemasAreMadePortable(t *testing.T) {
	for schema, want := range schemaRepairs {
		tool, err := portableTool(&mcp.Tool{Name: "t", InputSchema: json.RawMessage(schema)})
		must(t, err)
		same(t, string(encode(tool.InputSchema.(object))), want)
	}
	for _, schema := range []string{`true`, `{"properties":[]}`, strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100), `{"title":"` + strings.Repeat("x", maxToolBytes) + `"}`} {
		if _, err := portableTool(&mcp.Tool{Name: "t", InputSchema: json.RawMessage(schema)}); err == nil {
			t.Errorf("%.40s was accepted", schema)
		}
	}
}

func FuzzToolSet(f *testing.F) {
	for schema := range schemaRepairs {
		f.Add("a.b", schema)
	}
	f.Add(strings.Repeat("é", 100), `{"anyOf":[{"$ref":"#/"},1]}`)
	portable := regexp.MustCompile(`^x__[A-Za-z0-9_-]{1,61}$`)
	f.Fuzz(func(t *testing.T, name, schema string) {
		tool := func(name string) Tool {
			return Tool{&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, Shell{}.Tools()[0].Handler}
		}
		set := newToolSet("x", []Tool{tool(name + "."), tool(name + "_")}, true)
		same(t, len(set.handlers)+len(set.skipped), 2)
		for _, schema := range set.schemas {
			same(t, portable.MatchString(schema.Name), true)
			mcp.NewServer(&mcp.Implementation{}, nil).AddTool(schema, serveTool(nil))
		}
	})
}

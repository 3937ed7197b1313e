package audit

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

func callOf(name, arguments string) Call {
	return Call{
		ToolCall: contract.ToolCall{Route: contract.RouteMain, Name: name, Arguments: json.RawMessage(arguments)},
		Result:   &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "It says hunter2"}, &mcp.ImageContent{Data: []byte("picture")}}},
		Mask:     strings.NewReplacer("hunter2-known", "[masked]").Replace,
	}
}

func TestEventsSayWhatHappenedWithoutSecrets(t *testing.T) {
	for _, c := range []struct{ name, arguments, summary string }{
		{"browser_navigate", `{"url": "https://me:hunter2@example.org/a;id=hunter2?q=hunter2#hunter2"}`, "Opened example.org/a"},
		{"browser_navigate", `{"url": "me:hunter2@example.org"}`, "Opened example.org"},
		{"browser_navigate", `{"url": "https://me:12/hunter2@example.org"}`, "Opened a page"},
		{"browser_navigate", `{"url": "https://hunter2:12#3@example.org"}`, "Opened a page"},
		{"browser_navigate", `{"url": "https://example.org/@me?to=me@example.org"}`, "Opened example.org/@me"},
		{"browser_navigate", `{"url": "data:text/html,hunter2"}`, "Opened a page"},
		{"browser_navigate", `{"url": "/cart?code=hunter2"}`, "Opened /cart"},
		{"browser_navigate", `{"url": "example.org/hunter2-known"}`, "Opened example.org/[masked]"},
		{"browser_tabs", `{"action": "new", "url": "example.org?hunter2"}`, "Used the tabs"},
		{"browser_click", `{"target": "input[value=hunter2]", "element": "hunter2"}`, "Clicked on the page"},
		{"browser_fill_form", `{"fields": [{"value": "hunter2"}]}`, "Filled in a form"},
		{"browser_press_key", `{"key": "Control+Enter"}`, "Pressed Control+Enter"},
		{"browser_press_key", `{"key": "Shift+h"}`, "Pressed a key"},
		{"browser_press", `{"key": "hunter2"}`, "Pressed a key"},
		{"browser_control", `{"action": "act", "request": {"kind": "type", "text": "hunter2"}}`, "Typed into a field"},
		{"browser_control", `{"action": "open", "targetUrl": "example.org/?hunter2"}`, "Opened example.org/"},
		{"desktop_fill", `{"application": "term", "text": "hunter2"}`, "Typed in term"},
		{"shell__run_command", `{"command": "/usr/bin/mysql -phunter2"}`, "Ran mysql"},
		{"shell__run_command", `{"command": "PASS=hunter2 mysql"}`, "Ran a command"},
		{"filesystem__write_file", `{"path": "a\nb\u202e", "content": "hunter2"}`, "Wrote a b"},
		{"filesystem__write_file", `{"content": "` + strings.Repeat("hunter2", 1<<17) + `", "path": "large"}`, "Wrote large"},
		{"vault__read", `{"path": "hunter2", "url": "hunter2", "key": "hunter2"}`, "Used vault__read"},
	} {
		e, picture := Describe(callOf(c.name, c.arguments))
		if encoded := must(json.Marshal(e)); e.Summary != c.summary || strings.Contains(string(encoded), "hunter2") {
			t.Errorf("%s %.200s: %s", c.name, c.arguments, encoded)
		}
		if isScreenshot := !strings.Contains(c.name, "__"); isScreenshot != (picture != nil) {
			t.Errorf("%s: the picture is %q", c.name, picture)
		}
	}
}

func FuzzDescribe(f *testing.F) {
	f.Add("browser_control", `{"action":"act","request":{"kind":"press","key":"Enter","ref":"e1"},"url":"a:b@c/d"}`)
	f.Fuzz(func(t *testing.T, name, arguments string) {
		if e, _ := Describe(callOf(name, arguments)); e.Summary == "" || len(e.Summary) > 300 || strings.ContainsAny(e.Summary, "\r\n") {
			t.Errorf("%q", e.Summary)
		}
	})
}

func BenchmarkRecordACall(b *testing.B) {
	trail, call := must(Open(b.TempDir())), callOf("browser_click", `{"target": "e12", "element": "The order button"}`)
	trail.SetBounds(contract.AuditPolicy{})
	call.Result.Content = call.Result.Content[:1]
	for b.Loop() {
		must(trail.Record(Describe(call)))
	}
}

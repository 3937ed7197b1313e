package browsertools

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/catalog"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/internal/jsonfile"
)

func TestEveryListedToolIsServed(t *testing.T) {
	tools := catalog.BrowserTools(contract.BrowserPolicy{Dialect: contract.DialectMCP})
	for _, tool := range tools {
		if mcpTools[tool.Name] == nil {
			t.Errorf("%s has no handler", tool.Name)
		}
	}
	if len(tools) != len(mcpTools) {
		t.Errorf("%d tools are listed and %d served", len(tools), len(mcpTools))
	}
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"", "null", `{"ref":"e1","text":5}`, `{"fields":{"target":"a","value":true}}`, `{"index":"-0","action":"NEW"}`, `{"action":"act","request":{"kind":"wait","timeMs":1e3}}`} {
		f.Add([]byte(seed))
	}
	tools := append(catalog.BrowserTools(contract.BrowserPolicy{}), catalog.BrowserTools(contract.BrowserPolicy{Dialect: contract.DialectAction})...)
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, tool := range tools {
			var a mcpArguments
			var into any = &a
			if tool.Name == "browser_control" {
				into = &controlArguments{}
			}
			err := decodeArguments(tool, raw, into)
			if _, mismatch := err.(*json.UnmarshalTypeError); mismatch { //nolint:errorlint // it is never wrapped
				t.Fatalf("%s: the schema passed what the handler cannot take: %v", tool.Name, err)
			}
			if err == nil && (tool.Name == "browser_type" && a.Text == nil || tool.Name == "browser_network_request" && a.Index == nil) {
				t.Fatalf("%s lacks a required argument", tool.Name)
			}
		}
	})
}

func FuzzDownloadNames(f *testing.F) {
	for _, seed := range []string{"../x", "..", ".bashrc", strings.Repeat("é", 200) + ".txt", "a\x00b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if got := safeName(name); !filepath.IsLocal(got) || filepath.Base(got) != got || got[0] == '.' || len(got) > 200 || strings.ContainsRune(got, 0) {
			t.Fatalf("%q gives %q", name, got)
		}
	})
}

func FuzzOutlineItems(f *testing.F) {
	f.Add(`Say "hi" [now]`, "a: b")
	f.Fuzz(func(t *testing.T, name, value string) {
		if strings.Contains(name+value, "[ref=") || strings.Contains(value, "\n") || name == "" {
			return // the page script writes none of these
		}
		items, _ := outlineItems("  - textbox "+jsonfile.Encode(name)+" [required] [ref=e7]: "+value, false, 12)
		if len(items) != 1 || items[0].ref != "e7" || items[0].name != string([]rune(name)) {
			t.Fatalf("got %+v", items)
		}
	})
}

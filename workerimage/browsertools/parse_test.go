package browsertools

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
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

func TestMask(t *testing.T) {
	const value = `Tr0ub"4 dor&3<é>`
	secrets := map[string]contract.Secret{"A": {Value: value}, "PIN": {Value: "1234"}, "EMPTY": {}}
	for text, want := range map[string]string{
		"x" + value + "x": "x{{secret:A}}x", url.QueryEscape(value): "{{secret:A}}", jsonfile.Encode(value): `"{{secret:A}}"`,
		"cut " + value[:11] + "⋯": "cut ⋯", "a wrong guess, Tr0uX⋯": "a wrong guess, ⋯", "a right guess, Tr0ub⋯": "a right guess, ⋯", "typed by a u… [cut]": "… [cut]", "Loading…": "Loading…",
		`Tr0ub&quot;4 dor&amp;3&lt;é&gt;`: "{{secret:A}}", `Tr0ub\"4 dor&3<\u00e9>`: "{{secret:A}}", `Tr0ub\"4 dor\u00263\u003cé\u003e`: "{{secret:A}}",
		"Tr0ub%224+dor%263%3c%c3%a9%3e": "{{secret:A}}", "Tr0ub%224%20dor&3%3C%C3%A9%3E": "{{secret:A}}", url.QueryEscape(url.QueryEscape(value)): "{{secret:A}}",
		base64.StdEncoding.EncodeToString([]byte("ada:" + value)): "YWRhOl{{secret:A}}",
		"1234 [ref=e12345]": "{{secret:PIN}} [ref=e12345]", "typed by a user, abc": "[masked], abc", "{{secret:A}}": "{{secret:A}}",
	} {
		if got := mask(text, secrets, []string{"typed by a user", "abc", "secret"}); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestTwoSecretsKeepToTheOriginsOfBoth(t *testing.T) {
	policy := contract.BrowserPolicy{Secrets: map[string]contract.Secret{"A": {Value: "a", Origins: []string{"x", "y"}}, "B": {Value: "b", Origins: []string{"y", "z"}}}}
	input, err := Input(policy, "{{secret:A}}-{{ secret: B }}")
	if err != nil || input.Text != "a-b" || !input.Secret || strings.Join(input.Origins, ",") != "y" {
		t.Errorf("got %+v, %v", input, err)
	}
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

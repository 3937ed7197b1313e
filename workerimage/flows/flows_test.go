package flows

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/toolbox"
)

const sample = `{"id": "one", "application": "web", "name": "Order", "initialPath": "/", "initialExpectations": [{"kind": "Title", "value": "Shop"}],
	"steps": [{"description": "Order", "action": "Click", "target": {"selector": "#order"}, "expectations": [{"kind": "Url", "value": "/done"}]}]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newStore(t *testing.T) (store *Store, file string) {
	dir := t.TempDir()
	root := must(os.OpenRoot(dir))
	t.Cleanup(func() { root.Close() })
	return &Store{Files: toolbox.Filesystem{Root: root}}, filepath.Join(dir, flowFile)
}

func put(t *testing.T, file, content string) {
	t.Helper()
	_ = os.Mkdir(filepath.Dir(file), 0o700)
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestSavesKeepEachOthersFlows(t *testing.T) {
	store, file := newStore(t)
	put(t, file, "\uFEFF{\"flows\": [\r\n"+`{"id": "theirs", "name": "A", "surface": "Desktop"}, `+sample+"]}")
	var saving sync.WaitGroup
	for i := range 10 {
		flow := must(Parse([]byte(sample)))
		if i%2 == 0 {
			flow.ID = ""
		}
		saving.Go(func() { must(store.Save(".", flow, false)) })
	}
	saving.Wait()
	listed := must(store.List(".", ""))
	if len(listed) != 7 || listed[0].Surface != "Desktop" || listed[1].Version != 5 || len(listed[2].ID) != 32 || listed[2].Steps[0].ID != "step-1" {
		t.Errorf("%+v", listed)
	}
	if other := must(store.List(".", "api")); len(other) != 0 {
		t.Errorf("%+v", other)
	}
}

func TestACorruptFileIsReportedAndKept(t *testing.T) {
	whole := `{"flows": [` + sample + `]}`
	for content, fault := range map[string]string{
		"":                     "one JSON object",
		"null":                 "one JSON object",
		whole[:100]:            "not valid JSON",
		whole + "\n=======":    "line 3",
		`{"flows": [null]}`:    "flow 1",
		`{"flow": []}`:         "unknown",
		`{"version": 2}`:       "format version 2",
		`{"flows": "\xe9"}`:    "not valid JSON",
		"{\"flows\":\"\xe9\"}": "UTF-8",
		`{"flows": [` + sample + `], "Flows": []}`:   "twice",
		`{"flows": [` + sample + "," + sample + `]}`: "id of its own",
		strings.Repeat(" ", maxFileBytes) + whole:    "over the limit",
	} {
		store, file := newStore(t)
		put(t, file, content)
		_, listErr := store.List(".", "")
		_, saveErr := store.Save(".", must(Parse([]byte(sample))), false)
		_, deleteErr := store.Delete(".", "one")
		for _, err := range []error{listErr, saveErr, deleteErr} {
			if err == nil || !strings.Contains(err.Error(), fault) {
				t.Errorf("%.50q: %v", content, err)
			}
		}
		if string(must(os.ReadFile(file))) != content {
			t.Errorf("%.50q was overwritten", content)
		}
	}
}

func TestALinkLeadsNoFlowOutside(t *testing.T) {
	store, file := newStore(t)
	outside := t.TempDir()
	if err := os.Symlink(outside, filepath.Dir(file)); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Save(".", must(Parse([]byte(sample))), false); err == nil || len(must(os.ReadDir(outside))) > 0 {
		t.Errorf("saved outside: %v", err)
	}
}

func TestBadFlowsNameTheirFault(t *testing.T) {
	store, _ := newStore(t)
	for _, c := range []struct{ old, new, fault string }{
		{`"name": "Order"`, `"name": " "`, "1 to 120"},
		{`"/",`, `"//example.org",`, "begins with one /"},
		{`"/",`, `"/\\example.org",`, "begins with one /"},
		{`"/",`, `"@example.org",`, "begins with one /"},
		{`"/",`, `"/\t/example.org",`, "control characters"},
		{`"Click"`, `"Hover"`, "step 1: action"},
		{`"Click"`, `"Navigate"`, "step 1: value"},
		{`"description": "Order", `, ``, "description is missing"},
		{`{"selector": "#order"}`, `{"x": 1, "y": 1}`, "target needs"},
		{`{"kind": "Url", "value": "/done"}`, ``, "expectations must list"},
		{`"Url"`, `"Visible"`, "needs a target"},
		{`"Url"`, `"Running"`, "GUI apps only"},
		{`"Click"`, `"Click", "promptText": "` + strings.Repeat("x", maxTextBytes+1) + `"`, "promptText"},
		{`"Shop"`, `""`, "needs a value"},
	} {
		if _, err := store.Save(".", must(Parse([]byte(strings.Replace(sample, c.old, c.new, 1)))), false); err == nil || !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: %v", c.new, err)
		}
	}
	if _, err := store.Save(".", must(Parse([]byte(sample))), true); err == nil {
		t.Error("a GUI app was given a title")
	}
}

func TestExportedTextStaysText(t *testing.T) {
	node := testenv.Program(t, "node")
	for _, text := range []string{"plain", "\"'`${process.exit(3)}\\", "a\n\r\u2028\u2029\x00*/ //b", `"); process.exit(3); ("`, "%s %!d 茶🍵</script>"} {
		all := Target{Role: "button", Name: text, Label: text, TestID: text, Text: text, Selector: text}
		flow := &Flow{Name: text, Description: text, InitialPath: "/a?b='c", InitialExpectations: []Expectation{
			{Kind: Title, Value: text}, {Kind: Text, Value: text}, {Kind: URL, Value: "/d"}, {Kind: Visible, Target: Target{Selector: text}},
		}, Steps: []Step{
			{Description: text, Action: Click, Target: all},
			{Description: "label", Action: Fill, Target: Target{Label: text, TestID: text}, Value: text + "{{secret:PIN}}"},
			{Description: "test id", Action: Press, Target: Target{TestID: text, Text: text}, Value: text},
			{Description: "text", Action: Click, Target: Target{Text: text, Selector: text}, Dialogs: Dialogs{PromptText: text}},
			{Description: "list", Action: Fill, Target: Target{Role: "combobox", Name: text}, Value: text},
		}}
		name, content, err := Export(flow)
		if err != nil || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz3-.") != "" {
			t.Fatalf("%q, %v", name, err)
		}
		run := exec.Command(node, "testdata/runner.cjs")
		run.Stdin, run.Env = strings.NewReader(content), []string{"AGENT_UP_BASE_URL=http://localhost:1", "PIN=1234"}
		output, err := run.CombinedOutput()
		var calls [][]string
		if err != nil || json.Unmarshal(output, &calls) != nil {
			t.Fatalf("%v: %s\n%s", err, output, content)
		}
		want := [][]string{
			{"test", text}, {"goto", "http://localhost:1/a?b=%27c"}, {"toHaveTitle", text}, {"getByText", text}, {"first"}, {"toBeVisible"},
			{"toHaveURL", "http://localhost:1/d"}, {"locator", text}, {"first"}, {"toBeVisible"},
			{"step", text}, {"getByRole", "button", text}, {"click"},
			{"step", "label"}, {"getByLabel", text}, {"fill", text + "1234"},
			{"step", "test id"}, {"getByTestId", text}, {"press", text},
			{"step", "text"}, {"on", "dialog"}, {"accept", text}, {"getByText", text}, {"click"}, {"off", "dialog"},
			{"step", "list"}, {"getByRole", "combobox", text}, {"evaluate"}, {"getByRole", "combobox", text}, {"selectOption", text},
		}
		if !reflect.DeepEqual(calls, want) {
			t.Errorf("%q\nfrom\n%s", calls, content)
		}
	}
}

func FuzzFlowFile(f *testing.F) {
	f.Add([]byte(`{"flows": [` + sample + `]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		d, err := parse(content)
		if err != nil {
			return
		}
		for _, flow := range d.Flows {
			_, _, _ = Export(&flow)
		}
		if again, err := parse(must(json.Marshal(d))); err != nil || len(again.Flows) != len(d.Flows) {
			t.Errorf("what was read cannot be read again: %v", err)
		}
	})
}

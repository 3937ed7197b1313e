package apps

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/toolbox"
)

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	const clean = `{"applications": [{"name": "web", "command": "npm start", "path": "a/b", "environment": {"N": "1"}, "ports": [{"defaultPort": 3000}]}]}`
	want, err := parseManifest([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(clean, " \"", "\r\n\"") + "\r\n",
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"loose":        `{"Applications": [{"Name": " web ", "command": "npm start ", "kind": "HTTP", "path": ".\\a\\b\\", "environment": {"N": 1}, "ports": [{"defaultPort": "3000.0"}]}]}`,
	} {
		if got, err := parseManifest([]byte(content)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestBadManifestsNameTheirFault(t *testing.T) {
	app := func(more string) string { return `{"applications": [{"name": "a", "command": "x", ` + more + `}]}` }
	for content, fault := range map[string]string{
		``:                                               "one JSON object",
		`{}`:                                             "must list 1 to 16",
		`{"version": 2, "other": 1}`:                     "format version 2",
		app(`"kind": "gui"`) + "{}":                      "not valid JSON",
		app(`"width": "wide"`):                           `applications.width must be a whole number, not "wide"`,
		app("\n\n\"path\": 1"):                           "line 3: applications.path must be text",
		app(`"comand": "x"`):                             `"comand" is unknown`,
		app(`"kind": "web"`):                             "write http or gui",
		app(`"path": "/etc"`):                            "relative",
		app(`"kind": "gui", "width": 9999`):              "3840x2160",
		app(`"ports": [{}, {}]`):                         "two ports",
		app(`"environment": {"PORT": 80}`):               "defaultPort",
		app(`"environment": {"A=B": ""}`):                "letters, digits",
		app(`"ports": [{"variable": "BASH_ENV"}]`):       "with PORT in it",
		app(`"path": ""}, {"name": "A", "command": "y"`): "two apps",
		app(`"path": ""}, {"name": "a/b"`):               "app 2",
	} {
		if _, err := parseManifest([]byte(content)); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(`{"version":1,"applications":[{"name":"a","command":"b","kind":"gui","ports":[{"variable":"A_PORT"}],"environment":{"C":null}}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		m, err := parseManifest(content)
		if err == nil && slices.ContainsFunc(m.Applications, func(d declaration) bool { return d.Command == "" || strings.Contains(d.Name, "/") }) {
			t.Errorf("%+v", m)
		}
	})
}

func unmasked(text string) string { return text }

func TestConsoleLines(t *testing.T) {
	for printed, want := range map[string]string{
		"DB_PASSWORD=hunter2 user=me":              "DB_PASSWORD=[redacted] user=me",
		`{"apiKey": "hunter 2", "n": 1}`:           `{"apiKey": [redacted], "n": 1}`,
		"{'SECRET_KEY': 'hunter2'}":                "{'SECRET_KEY': [redacted]}",
		"\x1b[1mToken\x1b[0m: hunter2":             "Token: [redacted]",
		"ConnectionString=Server=a; Pass=hunter2":  "ConnectionString=[redacted]",
		"Authorization: Bearer hunter2":            "Authorization: [redacted]",
		"redis://:hun@ter2@cache:6379/0":           "redis://[redacted]@cache:6379/0",
		"http://localhost:3000/@me":                "http://localhost:3000/@me",
		"SyntaxError: Unexpected token } at 3":     "SyntaxError: Unexpected token } at 3",
		"10%\r100%\r\n":                            "100%",
		"\xff":                                     "\uFFFD",
		strings.Repeat("a", maxLineBytes+1) + "\n": strings.Repeat("a", maxLineBytes) + "… [cut]",
	} {
		var c console
		for i := range len(printed) {
			c.add([]byte{printed[i]})
		}
		if lines, total := c.tail(10, unmasked); total != 1 || !slices.Equal(lines, []string{want}) {
			t.Errorf("%q gave %q", printed, lines)
		}
	}
}

func TestConsoleIsBounded(t *testing.T) {
	var c console
	for i := range 100_000 {
		c.add(fmt.Appendf(nil, "line %d\n", i))
	}
	if lines, total := c.tail(2, unmasked); total != 100_000 || !slices.Equal(lines, []string{"line 99998", "line 99999"}) || len(c.output) > 2*keptOutputBytes {
		t.Errorf("%q of %d, in %d bytes", lines, total, len(c.output))
	}
	c.add([]byte("token=" + strings.Repeat("hunter2", keptOutputBytes)))
	if lines, _ := c.tail(2, unmasked); len(lines) != 1 || strings.Contains(lines[0], "hunter2") {
		t.Errorf("%.100q", lines)
	}
}

func FuzzConsole(f *testing.F) {
	f.Add([]byte("\x1b]0;title\x07pwd='a\r\nb://c:d@e"))
	f.Fuzz(func(t *testing.T, printed []byte) {
		var c console
		c.add(printed)
		if lines, total := c.tail(5, unmasked); len(lines) != min(total, 5) || strings.ContainsAny(strings.Join(lines, ""), "\x1b\r\n") {
			t.Errorf("%q of %d", lines, total)
		}
	})
}

func TestWorkspacesAreFoundByIDOrFolder(t *testing.T) {
	dir := t.TempDir()
	folders := []string{".", "main", "a-b", "a/b", "A B", "商店", "x/y/z"}
	for _, folder := range append(folders, "node_modules/dependency", "very/deep/down/here") {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, folder, manifestFile), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	m := New(Options{Files: toolbox.Filesystem{Root: root, Path: dir}})
	if all := m.All(); len(all) != len(folders) {
		t.Errorf("%v", all)
	}
	for _, folder := range folders {
		byFolder, _ := m.Find("", filepath.Join(dir, folder, manifestFile))
		byID, err := m.Find(byFolder.ID, "")
		if err != nil || byID.Folder != folder || !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(byID.ID) {
			t.Errorf("%s: %v, %v", folder, byID, err)
		}
	}
	if _, err := m.Find("", "very/deep/down/here"); err != nil {
		t.Error(err)
	}
}

func TestAllocationAvoidsPortsInUse(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	busy := listener.Addr().(*net.TCPAddr).Port
	first, _ := allocate("shop/web", busy, nil)
	second, _ := allocate("shop/web", first, []int{first})
	if first == busy || second == first || min(first, second) < firstPort {
		t.Errorf("%d and %d, beside %d", first, second, busy)
	}
}

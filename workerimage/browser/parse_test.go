package browser

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestNormalizeURL(t *testing.T) {
	for raw, want := range map[string]string{
		" HTTPS://Example.org/100% ": "https://Example.org/100%", "example.org/a?b": "https://example.org/a?b", "example.org:8443": "https://example.org:8443",
		"localhost:3000/x": "http://localhost:3000/x", "[::1]:80": "http://[::1]:80", "About:Blank": "about:blank",
		"": "", "file:///etc": "", "http:///x": "", "http:x": "", "two words": "", "about:version": "", "java\nscript:1": "",
	} {
		if got, err := NormalizeURL(raw); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v; want %q", raw, got, err, want)
		}
	}
}

func FuzzNormalizeURL(f *testing.F) {
	f.Add("example.org:80/a")
	f.Add("http://a@b/")
	f.Fuzz(func(t *testing.T, raw string) {
		got, err := NormalizeURL(raw)
		if err != nil || got == "about:blank" {
			return
		}
		if scheme, _, _ := strings.Cut(got, "://"); scheme != "http" && scheme != "https" {
			t.Fatalf("%q passes as %q", raw, got)
		}
		if parsed, err := url.Parse(got); err == nil && parsed.Host == "" {
			t.Fatalf("%q passes without a host", raw)
		}
	})
}

func FuzzParseChord(f *testing.F) {
	for _, seed := range []string{"Control++", "+", " ", "ctrl + shift + F12", "Shift+", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, chord string) {
		keys, err := parseChord(chord)
		if err == nil && (len(keys) == 0 || slices.ContainsFunc(keys, func(k key) bool { return k.key == "" })) {
			t.Fatalf("%q gives %v", chord, keys)
		}
	})
}

func TestOversizedMessagesAreDropped(t *testing.T) {
	large := strings.Repeat("x", maxReplyBytes)
	in := bufio.NewReader(strings.NewReader(`{"method":"` + large[:maxEventBytes] + "\"}\x00" + `{"id":7,"result":"` + large + "\"}\x00" + `{"id":8}` + "\x00"))
	for _, want := range []string{"", `{"id":7,"error":{"message":"the result is over 48 MiB"}}`, `{"id":8}`} {
		if got, err := readMessage(in); err != nil || string(got) != want {
			t.Fatalf("got %.80q, %v; want %q", got, err, want)
		}
	}
}

func FuzzPreferences(f *testing.F) {
	for _, seed := range []string{"", "null", `{"plugins":7}`, `{"kept":12345678901234567890}`, "{"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		merged := withPreferences(saved)
		if !json.Valid(merged) || !bytes.Contains(merged, []byte(`"always_open_pdf_externally":true`)) || !bytes.Equal(withPreferences(merged), merged) {
			t.Fatalf("%q gives %q", saved, merged)
		}
	})
}

func TestChangedLines(t *testing.T) {
	const a, b, c = `- button "A" [ref=e1]`, `- button "B" [ref=e2]`, "- text: C"
	const focusedA, renamedB = `- button "A" [active] [ref=e1]`, `- button "Z" [ref=e2]`
	for name, test := range map[string][4][]string{ // before, after, added, removed
		"focus lost":   {{focusedA, b}, {a, b}, nil, nil},
		"focus gained": {{a, b}, {focusedA, b}, {focusedA}, nil},
		"renamed":      {{a, b, c}, {a, renamedB, c}, {renamedB}, nil},
		"removed":      {{a, b, c}, {a}, nil, {`- button "B"`, c}},
		"repeated":     {{a, c}, {a, c, c}, {c}, nil},
		"reordered":    {{c, a, b}, {c, b, a}, {b, a}, nil},
	} {
		added, removed := changedLines(strings.Join(test[0], "\n"), strings.Join(test[1], "\n"))
		if !slices.Equal(added, test[2]) || !slices.Equal(removed, test[3]) {
			t.Errorf("%s: added %q, removed %q", name, added, removed)
		}
	}
}

func FuzzLocatorIsOfOneKind(f *testing.F) {
	for _, seed := range []string{"#a > b", `text="Go"`, `role=button[name="Go"]`, `getByRole('link', { name: 'a' })`, `page.getByLabel("b")`, `button "Go"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		l := parseLocator(target)
		parts := slices.DeleteFunc([]string{l.Role, l.Label, l.TestID, l.Text, l.Selector}, func(part string) bool { return part == "" })
		if len(parts) > 1 || !strings.Contains(target, strings.Join(parts, "")) || !strings.Contains(target, l.Name) {
			t.Fatalf("%q gives %+v", target, l)
		}
	})
}

func FuzzChangedLinesMissNothingNew(f *testing.F) {
	f.Add("- a [ref=e1]\n- b [active] [ref=e2]\n- option \"c\"", "- b [ref=e2]\n- a [ref=e1]\n- option \"c\" [selected]\n- d [ref=")
	f.Fuzz(func(t *testing.T, before, after string) {
		added, _ := changedLines(before, after)
		old := strings.Split(strings.ReplaceAll(before, " [active]", ""), "\n")
		for line := range strings.SplitSeq(after, "\n") {
			if line != "" && !strings.Contains(line, "active") && !slices.Contains(old, line) && !slices.Contains(added, line) {
				t.Fatalf("%q is missing from %q", line, added)
			}
		}
	})
}

func FuzzMessagesEndAtEachNUL(f *testing.F) {
	f.Add([]byte(`{"id":1,"result":{}}` + "\x00\x00" + `{"method":"a long event, over the reader's buffer"}` + "\x00torn"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		in, parts := bufio.NewReaderSize(bytes.NewReader(wire), 16), bytes.Split(wire, []byte{0})
		for i, want := range parts {
			got, err := readMessage(in)
			if torn := i == len(parts)-1; (err != nil) != torn || !torn && !bytes.Equal(got, want) {
				t.Fatalf("message %d is %q, %v", i, got, err)
			}
		}
	})
}

func FuzzDatabaseHeader(f *testing.F) {
	for shift := range uint8(8) {
		f.Add([]byte(database("any")[:shift*16]), shift, shift%2 == 0)
	}
	f.Fuzz(func(t *testing.T, content []byte, shift uint8, logged bool) {
		if tables, log := hasTables(content), hasWriteAheadLog(content); len(content) < sqliteHeader && (tables || log) {
			t.Errorf("%d bytes pass for a database", len(content))
		}
		// The first page holds only the schema, so each table adds one.
		pageSize := 512 << (shift % 8)
		file := make([]byte, 2*pageSize)
		copy(file, content)
		file[16], file[17], file[18] = byte(pageSize>>8), byte(pageSize>>16), 1 // as SQLite reads them
		if logged {
			file[18] = 2
		}
		if !hasTables(file) || hasTables(file[:pageSize]) || hasWriteAheadLog(file) != logged {
			t.Errorf("with pages of %d bytes: tables in two %v, in one %v; a log %v", pageSize, hasTables(file), hasTables(file[:pageSize]), hasWriteAheadLog(file))
		}
	})
}

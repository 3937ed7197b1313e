package browser

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// database has SQLite's header and two pages of 512 bytes.
func database(mark string) string {
	return ("SQLite format 3\x00\x02\x00\x01\x01" + mark + strings.Repeat("\x00", 1024))[:1024]
}

func put(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func startOn(t *testing.T, profile string) *cookieFile {
	c := &cookieFile{usual: profile + "/Cookies", live: t.TempDir() + "/Cookies", reserve: &reserve{path: t.TempDir() + "/reserve"}}
	must(t, c.move())
	return c
}

func TestTheNextStartHasTheLastWholeCookieFile(t *testing.T) {
	for name, c := range map[string]struct {
		then    func(t *testing.T, c *cookieFile)
		failure error
		want    string
	}{
		"a write": {func(t *testing.T, c *cookieFile) { put(t, c.usual, database("new")) }, nil, "new"},
		"half a write": {func(t *testing.T, c *cookieFile) {
			put(t, c.live+"-journal", "old pages")
			put(t, c.usual, database("torn"))
		}, errCookiesBusy, "old"},
		"an emptied database": {func(t *testing.T, c *cookieFile) { put(t, c.usual, database("emptied")[:512]) }, errCookiesLost, "old"},
		"a file of no bytes":  {func(t *testing.T, c *cookieFile) { put(t, c.usual, "") }, errCookiesLost, "old"},
		"a file in place of the link": {func(t *testing.T, c *cookieFile) {
			must(t, os.Remove(c.usual))
			put(t, c.usual, database("replaced"))
		}, nil, "replaced"},
		"an empty file in place of the link": {func(t *testing.T, c *cookieFile) {
			must(t, os.Remove(c.usual))
			put(t, c.usual, database("emptied")[:512])
		}, errCookiesLost, "old"},
	} {
		for _, end := range []string{"exit", "kill"} {
			t.Run(name+", "+end, func(t *testing.T) {
				profile := t.TempDir()
				put(t, profile+"/Cookies", database("old"))
				first := startOn(t, profile)
				c.then(t, first)
				if err := first.save(true); !errors.Is(err, c.failure) {
					t.Errorf("saving gave %v", err)
				}
				if end == "exit" {
					err := first.finish()
					_ = os.Remove(first.suspect())
					if left, _ := os.ReadDir(profile); len(left) != 1 || !left[0].Type().IsRegular() || !errors.Is(err, c.failure) {
						t.Errorf("the profile holds %v: %v", left, err)
					}
				}
				must(t, os.RemoveAll(filepath.Dir(first.live)))
				if got, _ := os.ReadFile(startOn(t, profile).usual); string(got) != database(c.want) {
					t.Errorf("Chromium finds %.30q", got)
				}
			})
		}
	}
}

func TestADatabaseOfSeveralFilesStaysInItsProfile(t *testing.T) {
	for _, files := range []map[string]string{
		{"Cookies": database("torn"), "Cookies-journal": "old pages"},
		{"Cookies": strings.Replace(database("logged"), "\x01\x01", "\x02\x02", 1)},
	} {
		profile := t.TempDir()
		for name, content := range files {
			put(t, filepath.Join(profile, name), content)
		}
		if info, err := os.Lstat(startOn(t, profile).usual); err != nil || !info.Mode().IsRegular() {
			t.Errorf("%.30q was moved", files)
		}
	}
}

func TestACookieFileIsSetAsideOnlyWhenEmptiedTwiceInARowWithRoom(t *testing.T) {
	for runs, setAside := range map[string]bool{
		"emptied emptied": true, "emptied whole emptied": false, "cramped cramped cramped": false,
		"emptied proven": false, "proven proven": false, "emptied proven emptied": false,
	} {
		profile := t.TempDir()
		put(t, profile+"/Cookies", database("old"))
		for run := range strings.FieldsSeq(runs) {
			c := startOn(t, profile)
			if run == "proven" {
				c.began = c.began.Add(-provingTime)
				must(t, errors.Join(c.save(false), os.Chtimes(c.live, c.began, c.began), c.save(false)))
			}
			if c.cramped = run == "cramped"; run != "whole" {
				put(t, c.usual, "")
			}
			_, _ = c.save(true), c.finish()
		}
		kept := map[bool]string{false: "Cookies", true: "Cookies.damaged"}[setAside]
		content, _ := os.ReadFile(filepath.Join(profile, kept))
		if _, err := os.Lstat(profile + "/Cookies"); string(content) != database("old") || (err != nil) != setAside {
			t.Errorf("%s: %s holds %.30q; %v", runs, kept, content, err)
		}
	}
}

func TestAnUnreadableCookieFileIsNotTakenForAMissingOne(t *testing.T) {
	profile := t.TempDir()
	// The copy's name is too long to look up, which stands for any passing fault.
	c := cookieFile{usual: filepath.Join(profile, strings.Repeat("c", 255))}
	must(t, os.Symlink("gone", c.usual))
	err := c.putBack()
	if _, linkErr := os.Lstat(c.usual); err == nil || linkErr != nil {
		t.Errorf("putting it back gave %v, and the link %v", err, linkErr)
	}
}

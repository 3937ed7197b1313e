package storage

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

// survey describes everything under dir, following no link.
func survey(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	testenv.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		found[path], _ = os.Readlink(path)
		if info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			found[path] = fmt.Sprintf("%q %v", content, info.ModTime())
		}
		found[path] += " " + info.Mode().String()
		return nil
	}))
	return found
}

// Each line of a listing is an entry: its type flag, its name, and after a space its link's target.
func FuzzImportOnlyAddsToItsFolders(f *testing.F) {
	for _, listing := range []string{
		"5workspace/new\n0workspace/new/file\n0browser-profiles/new/Cookies",
		"0workspace/kept\n5workspace/kept\n2workspace/kept other\n0workspace/kept/under",
		"0browser-profiles/old/Cookies\n0browser-profiles/old/new\n2browser-profiles/link ../home",
		"0workspace/../home/new\n0../new\n0/home/new\n0home/new\n0format",
		"0workspace/out/new\n5workspace/out/folder",
		"2workspace/a ../home\n0workspace/a/new",
		"2workspace/a /home/private\n0workspace/a\n2workspace/b kept\n0workspace/b",
		"2browser-profiles/new/a /home\n0browser-profiles/new/a/new",
		"1workspace/hard /home/private\n0workspace/hard\n6workspace/fifo\n3workspace/device",
	} {
		f.Add(listing)
	}
	f.Fuzz(func(t *testing.T, listing string) {
		// Even if Import were at fault, no entry could lead out of base.
		if strings.Count(listing, "..") > 3 || len(listing) > 500 {
			return
		}
		base := t.TempDir()
		dir := filepath.Join(base, "a", "b", "storage")
		rooted := func(name string) string {
			if filepath.IsAbs(name) {
				return dir + name
			}
			return name
		}
		for _, file := range []string{"workspace/kept", "browser-profiles/old/Cookies", "home/private"} {
			path := filepath.Join(dir, file)
			testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("old"), 0o600)))
		}
		testenv.Must(t, errors.Join(prepare(dir), os.Symlink("../home", dir+"/workspace/out")))
		workspace, err := os.OpenRoot(dir + "/workspace")
		testenv.Must(t, err)
		defer workspace.Close()

		var archive bytes.Buffer
		entries := tar.NewWriter(&archive)
		for line := range strings.SplitSeq(listing, "\n") {
			if line == "" {
				continue
			}
			name, target, _ := strings.Cut(line[1:], " ")
			if entries.WriteHeader(&tar.Header{Typeflag: line[0], Name: rooted(name), Linkname: rooted(target), Mode: 0o7777, Size: 3}) != nil {
				return
			}
			_, _ = entries.Write([]byte("new")) // some types have no content
		}
		testenv.Must(t, entries.Close())

		before := survey(t, base)
		report, err := Import(dir, workspace, &archive)
		after := survey(t, base)
		if strings.HasPrefix(listing, "5workspace/new\n0workspace/new/file\n") && after[dir+"/workspace/new/file"] == "" {
			t.Errorf("an ordinary file did not arrive: %v", err)
		}
		for path, was := range before {
			if after[path] != was {
				t.Errorf("%s was %s, and is %s", path, was, after[path])
			}
			delete(after, path)
		}
		for path, is := range after {
			inProfile := func(profile string) bool {
				folder := dir + "/browser-profiles/" + profile
				return before[folder] == "" && strings.HasPrefix(path+"/", folder+"/")
			}
			if !strings.HasPrefix(path, dir+"/workspace/") && !slices.ContainsFunc(report.Profiles, inProfile) {
				t.Errorf("%s appeared: %s", path, is)
			}
		}
	})
}

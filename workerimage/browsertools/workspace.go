package browsertools

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

const defaultOutputDir = "browser"

// workspace is the agent's folder. The shell can change it at any moment, so
// every access goes through root, which follows no link out of it.
type workspace struct {
	root *os.Root
	path string
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	rand.Read(random)
	return hex.EncodeToString(random)
}

// local turns a path as the agent gives it into one relative to the workspace.
func (w workspace) local(name string) (string, error) {
	path := filepath.Clean(strings.TrimSpace(name))
	if filepath.IsAbs(path) && w.path != "" {
		path, _ = filepath.Rel(w.path, path) // both are absolute
	}
	if !filepath.IsLocal(path) || path == "." {
		return "", fmt.Errorf("%q is not a file inside the workspace; give a path such as %s/page.txt", cut(name, 300), defaultOutputDir)
	}
	return path, nil
}

// destination checks that a file may be written, and follows a link to a file inside the workspace.
func (w workspace) destination(name string) (string, error) {
	path, err := w.local(name)
	if err != nil {
		return "", err
	}
	info, err := w.root.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("cannot write %s, which must stay inside the workspace: %w", path, err)
	}
	if err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("cannot write %s: it exists and is not a regular file", path)
	}
	for range 8 {
		target, err := w.root.Readlink(path)
		if err != nil {
			break
		}
		path = filepath.Dir(path) + "/" + target
	}
	return path, nil
}

// draft writes a hidden file beside path, so that path appears whole or not at all.
func (w workspace) draft(path string, write func(io.Writer) error) (string, error) {
	dir, _ := filepath.Split(path)
	if err := w.root.MkdirAll(cmp.Or(strings.TrimSuffix(dir, "/"), "."), 0o755); err != nil {
		return "", fmt.Errorf("cannot write %s, which must stay inside the workspace: %w", path, err)
	}
	draft := dir + ".partial-" + randomHex(8)
	file, err := w.root.OpenFile(draft, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", path, err)
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return "", errors.Join(err, w.root.Remove(draft))
	}
	return draft, nil
}

// save replaces a file, and returns its path in the workspace.
func (w workspace) save(name string, write func(io.Writer) error) (string, error) {
	path, err := w.destination(name)
	if err != nil {
		return "", err
	}
	draft, err := w.draft(path, write)
	if err != nil {
		return "", err
	}
	if err := w.root.Rename(draft, path); err != nil {
		return "", errors.Join(err, w.root.Remove(draft))
	}
	return w.local(name)
}

func (w workspace) saveBytes(name string, content []byte) (string, error) {
	return w.save(name, func(file io.Writer) error {
		_, err := file.Write(content)
		return err
	})
}

// open opens regular files to give to a page. The caller calls release even after an error.
func (w workspace) open(names []string) (files []browser.File, release func(), err error) {
	var opened []*os.File
	release = func() {
		for _, file := range opened {
			file.Close()
		}
	}
	for _, name := range names {
		path, err := w.local(name)
		if err != nil {
			return nil, release, err
		}
		file, err := w.root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not block
		if err != nil {
			return nil, release, fmt.Errorf("cannot read %s, which must be a file inside the workspace: %w", path, err)
		}
		opened = append(opened, file)
		if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
			return nil, release, fmt.Errorf("%s is not a regular file", path)
		}
		files = append(files, browser.File{Name: filepath.Base(path), Content: file})
	}
	return files, release, nil
}

// output returns a path in the policy's folder for captures.
func (r *request) output(name string) string {
	return filepath.Join(cmp.Or(r.policy.OutputDir, defaultOutputDir), name)
}

// safeName makes a name that a server chose fit to be a visible file's.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return '_'
		}
		return r
	}, name)
	name = cmp.Or(strings.Trim(name, ". "), "download")
	if extension := filepath.Ext(name); len(name) > 200 {
		name = strings.ToValidUTF8(name[:180]+extension[:min(len(extension), 20)], "")
	}
	return name
}

// publishDownload copies a finished download into the workspace, never over another file.
func (s *Service) publishDownload(name, staged string) (string, error) {
	s.mu.Lock()
	dir, prefixed := cmp.Or(s.outputDir, defaultOutputDir), s.prefixDownloads
	s.mu.Unlock()
	if name = safeName(name); prefixed {
		name = randomHex(16) + "-" + name
	}
	path, err := s.workspace.local(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	source, err := os.Open(staged)
	if err != nil {
		return "", err
	}
	defer source.Close()
	draft, err := s.workspace.draft(path, func(file io.Writer) error {
		_, err := io.Copy(file, source)
		return err
	})
	if err != nil {
		return "", err
	}
	defer func() { _ = s.workspace.root.Remove(draft) }()
	extension := filepath.Ext(path)
	if strings.HasSuffix(path, ".tar"+extension) {
		extension = ".tar" + extension
	}
	for n, candidate := 2, path; ; n++ {
		if err := s.workspace.root.Link(draft, candidate); !errors.Is(err, fs.ErrExist) {
			return candidate, err
		}
		candidate = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, extension), n, extension)
	}
}

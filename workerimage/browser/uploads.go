package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
)

const maxUploadBytes = 256 << 20 // staged for one tab

// File is a file for a page. Chromium gets a private copy, never its path.
type File struct {
	Name    string
	Content io.Reader
}

// stage copies files for Chromium, which reads them as late as a form's submission.
func (t *Tab) stage(files []File) ([]string, error) {
	paths := []string{}
	if len(files) == 0 {
		return paths, nil
	}
	dir, err := os.MkdirTemp(t.browser.staging, "upload")
	if err != nil {
		return nil, err
	}
	room := maxUploadBytes - t.uploaded
	for i, file := range files {
		path := filepath.Join(dir, strconv.Itoa(i), filepath.Base(file.Name))
		size, err := copyTo(path, io.LimitReader(file.Content, room+1))
		if room -= size; err == nil && room < 0 {
			err = fmt.Errorf("a tab can be given %d MiB of files in all; use a new tab, or smaller files", maxUploadBytes>>20)
		}
		if err != nil {
			return nil, errors.Join(err, os.RemoveAll(dir))
		}
		paths = append(paths, path)
	}
	t.browser.locked(func() { t.uploaded, t.uploads = maxUploadBytes-room, append(t.uploads, dir) })
	return paths, nil
}

func copyTo(path string, content io.Reader) (int64, error) {
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(file, content)
	return size, errors.Join(err, file.Close())
}

// chooser is a file chooser that was intercepted instead of shown.
type chooser struct {
	tab      *Tab
	session  string
	node     int
	multiple bool
}

type chooserEvent struct {
	Mode          string
	BackendNodeID int
}

func (t *Tab) chooserOpened(session string, e chooserEvent) {
	c := &chooser{t, session, e.BackendNodeID, e.Mode == "selectMultiple"}
	switch {
	case c.node == 0:
		t.browser.note("The page asked for a file through the File System Access API, which cannot be answered.")
	case t.browser.engine.userHere.Load():
		go t.browser.engine.offerChooser(c)
	default:
		t.chooser = c
	}
}

// answer gives the chooser its files. None cancels it.
func (c *chooser) answer(ctx context.Context, paths []string) error {
	if len(paths) > 1 && !c.multiple {
		return errors.New("this file input takes one file")
	}
	t := c.tab
	call := func(method string, arguments params, result any) error {
		return t.await(ctx, t.browser.conn.start(c.session, method, arguments), t.browser.limits().Answer, nil, result)
	}
	if len(paths) > 0 {
		return delivered(call("DOM.setFileInputFiles", params{"backendNodeId": c.node, "files": paths}, nil))
	}
	var resolved struct{ Object remoteObject }
	if call("DOM.resolveNode", params{"backendNodeId": c.node}, &resolved) != nil {
		return nil // the input is gone
	}
	return delivered(call("Runtime.callFunctionOn", params{
		"objectId": resolved.Object.ObjectID, "functionDeclaration": "function () { this.dispatchEvent(new Event('cancel', { bubbles: true })) }",
	}, nil))
}

// ChooserOpen reports whether the page is waiting for files.
func (t *Tab) ChooserOpen() (open bool) {
	t.browser.locked(func() { open = t.chooser != nil })
	return open
}

// Upload answers the open file chooser. No files cancels it.
func (t *Tab) Upload(ctx context.Context, files []File) error {
	if err := t.begin(ctx, 1); err != nil {
		return err
	}
	var c *chooser
	// A page may open it a moment after the click.
	_ = t.browser.waitUntil(ctx, t.browser.limits().Actionable, func() bool { c = t.chooser; return c != nil })
	if c == nil {
		return errors.New("no file chooser is open; click the file input, or the button that opens one, first")
	}
	paths, err := t.stage(files)
	if err == nil {
		err = c.answer(ctx, paths)
	}
	if err == nil {
		t.browser.locked(func() { t.chooser = nil })
	}
	return err
}

// Upload gives files to a file input, or to the chooser that a click on the element opens.
func (e *Element) Upload(ctx context.Context, files []File) error {
	t, b := e.tab(), e.tab().browser
	if err := t.begin(ctx, 1); err != nil {
		return err
	}
	var input struct {
		ID       int
		Multiple bool
	}
	if err := e.run(ctx, "fileInput", nil, &input); err != nil {
		return fmt.Errorf("cannot upload: %w", err)
	}
	if input.ID == 0 {
		b.locked(func() { t.chooser = nil })
		if err := e.Click(ctx, Click{}); err != nil {
			return err
		}
		if b.waitUntil(ctx, b.limits().Actionable, func() bool { return t.chooser != nil }) != nil {
			return errors.New("the element was clicked, but it is no file input and opened no file chooser")
		}
		return t.Upload(ctx, files)
	}
	id, release, err := (&Element{e.doc, input.ID}).handle(ctx)
	if err != nil {
		return err
	}
	defer release()
	var described struct{ Node struct{ BackendNodeID int } }
	if err := e.doc.call(ctx, "DOM.describeNode", params{"objectId": id}, &described); err != nil {
		return err
	}
	b.locked(func() { t.chooser = &chooser{t, e.doc.session, described.Node.BackendNodeID, input.Multiple} })
	defer b.locked(func() { t.chooser = nil })
	return t.Upload(ctx, files)
}

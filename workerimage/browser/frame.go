package browser

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	worldName = "computer"
	maxURL    = 4096
)

//go:embed page/*.js
var scripts embed.FS

var moduleSyntax = regexp.MustCompile(`(?m)^import .*$|^export |^\s*//.*$|(?s:/\*\*.*?\*/)`)

// script returns an embedded file as a classic script.
func script(name string) string {
	source, _ := scripts.ReadFile("page/" + name) // embedded
	return moduleSyntax.ReplaceAllString(string(source), "")
}

var engineScript = sync.OnceValue(func() string {
	var joined strings.Builder
	for _, name := range []string{"dom", "aria", "snapshot", "pointer", "forms", "locate", "state", "main"} {
		joined.WriteString(script(name + ".js"))
	}
	return "(() => {'use strict';" + joined.String() + "})()"
})

// frame is a place for documents. Its fields are guarded by the browser's mu.
type frame struct {
	tab     *Tab
	id      string
	parent  *frame
	session string // set if it has a process apart from its parent's
	doc     *document
	owner   *Element // its iframe, known once a snapshot has shown it

	url, origin string
	pageContext int // the page's own world
	scripted    bool

	requested, started  time.Time // when the page asked to navigate, and when a navigation began
	destination, loader string    // of a navigation that awaits its response
	committed           time.Time
	parsing, loading    bool
}

// document is our isolated world in one document.
type document struct {
	frame   *frame
	session string
	context int
	unique  string
	walks   atomic.Int64

	// Guarded by the browser's mu.
	refs     map[int]int64 // by the page script's number for an element
	numbers  map[int64]int
	children map[int]*frame
	quick    bool // its last outline was short
}

type contextInfo struct {
	ID                     int
	UniqueID, Name, Origin string
	AuxData                struct {
		FrameID   string
		IsDefault bool
	}
}

func (t *Tab) frame(id, parent string) *frame {
	f := t.frames[id]
	if f == nil {
		f = &frame{tab: t, id: id}
		t.frames[id] = f
	}
	if f.parent == nil && parent != id {
		f.parent = t.frames[parent]
	}
	return f
}

func (t *Tab) removeChildren(parent *frame) {
	for id, f := range t.frames {
		if f.parent == parent {
			delete(t.frames, id)
			f.doc = nil
			t.removeChildren(f)
		}
	}
}

func (t *Tab) forgetDocuments(gone func(*document) bool) {
	for _, f := range t.frames {
		if f.doc != nil && gone(f.doc) {
			f.doc = nil
		}
	}
}

func (t *Tab) contextCreated(session string, info contextInfo) {
	if info.AuxData.FrameID == "" {
		return
	}
	f := t.frame(info.AuxData.FrameID, "")
	switch {
	case info.AuxData.IsDefault:
		f.scripted = f.scripted && f.origin == info.Origin
		f.origin, f.pageContext = info.Origin, info.ID
		f.scripted = t.browser.isScripted(f.origin)
	case info.Name == worldName && (f.doc == nil || f.doc.unique != info.UniqueID):
		f.doc = &document{frame: f, session: session, context: info.ID, unique: info.UniqueID}
		if f == t.main && f.parsing && !t.action.began.IsZero() {
			t.readAhead(f.doc, operation{Loaded: true})
		}
	}
}

// root returns the frame whose session serves this one.
func (f *frame) root() *frame {
	for f.session == "" && f.parent != nil {
		f = f.parent
	}
	return f
}

// held reports whether Chromium holds back the frame's commands until a navigation commits.
func (f *frame) held() error {
	if f.root().destination != "" {
		return errNavigating
	}
	return nil
}

// document returns the frame's present document.
func (f *frame) document(ctx context.Context, limit time.Duration) (*document, error) {
	b := f.tab.browser
	var d *document
	var session string
	var obstacle error
	b.locked(func() { d, session, obstacle = f.doc, f.root().session, f.tab.obstacle() })
	if d != nil || obstacle != nil {
		return d, obstacle
	}
	// A document that is still being set up, or one in which no script has run yet.
	create := b.conn.start(session, "Page.createIsolatedWorld", params{"frameId": f.id, "worldName": worldName})
	err := f.tab.await(ctx, create, limit, f.held, nil)
	if _, refused := errors.AsType[*protocolError](err); err != nil && !refused {
		return nil, err
	}
	b.locked(func() { d = f.doc })
	if d == nil {
		return nil, errNavigating
	}
	return d, nil
}

// operation is a call of the page script.
type operation struct {
	Op     string `json:"op"`
	ID     int    `json:"id,omitempty"`
	Args   any    `json:"args"`
	Walk   int64  `json:"walk,omitempty"`   // tells an outline from one that overlaps it
	Frames int    `json:"frames,omitempty"` // to wait for first
	Task   bool   `json:"task,omitempty"`   // let queued tasks run first
	Loaded bool   `json:"loaded,omitempty"` // wait for the load event
	limit  time.Duration
	// sent, if set, is called once the call is on its way, to send more in the same round trip.
	sent func()
}

// problem is the page script's refusal, worded for the agent.
type problem struct {
	text  string
	retry bool
}

func (p *problem) Error() string { return p.text }

var errStale = errors.New("the ref is stale: its element has left the page; take a new snapshot")

type remoteObject struct {
	Type, ObjectID, Description, UnserializableValue string
	Value                                            json.RawMessage
	Preview                                          *struct {
		Subtype    string
		Properties []struct{ Name, Value string }
	}
}

type exceptionDetails struct {
	Text, URL  string
	LineNumber int
	Exception  remoteObject
}

func (e *exceptionDetails) Error() string {
	if text := e.Exception.String(); text != "" {
		return clip(text, 2000)
	}
	return clip(e.Text, 2000)
}

// evaluated is the reply to Runtime.evaluate and Runtime.callFunctionOn.
type evaluated[T any] struct {
	Result           T
	ExceptionDetails *exceptionDetails
}

func (d *document) send(method string, arguments params) *pending {
	return d.frame.tab.browser.conn.start(d.session, method, arguments)
}

// lost says why a command to the document will get no answer.
func (d *document) lost() error {
	if d.frame.doc != d {
		return errStale
	}
	return d.frame.held()
}

func (d *document) await(ctx context.Context, p *pending, limit time.Duration, result any) error {
	t := d.frame.tab
	if limit == 0 {
		limit = t.browser.limits().Answer
	}
	err := t.await(ctx, p, limit, d.lost, result)
	if refusal, ok := errors.AsType[*protocolError](err); ok {
		for _, sign := range []string{"context", "navigated or closed", "Session with given id", "Promise was collected"} {
			if strings.Contains(strings.ToLower(refusal.message), strings.ToLower(sign)) {
				return errStale
			}
		}
	}
	return err
}

func (d *document) call(ctx context.Context, method string, arguments params, result any) error {
	return d.await(ctx, d.send(method, arguments), 0, result)
}

func (d *document) start(op operation) *pending {
	return d.send("Runtime.callFunctionOn", params{
		"functionDeclaration": "call => computerEngine.run(call)", "arguments": []params{{"value": op}},
		"uniqueContextId": d.unique, "returnByValue": true, "awaitPromise": true,
	})
}

// run calls the page script.
func (d *document) run(ctx context.Context, op operation, result any) error {
	var obstacle error
	d.frame.tab.browser.locked(func() {
		if obstacle = d.frame.tab.obstacle(); obstacle == nil {
			obstacle = d.lost()
		}
	})
	if obstacle != nil {
		return obstacle // a command sent now would take effect later, unseen
	}
	var reply evaluated[struct {
		Value struct {
			Value   any
			Problem string
			Retry   bool
		}
	}]
	answer := &reply.Result.Value
	for injected := false; ; injected = true {
		answer.Value, reply.ExceptionDetails = result, nil
		started := d.start(op)
		if op.sent != nil {
			op.sent()
		}
		if err := d.await(ctx, started, op.limit, &reply); err != nil {
			return err
		}
		if reply.ExceptionDetails == nil {
			break
		}
		if injected || !strings.Contains(reply.ExceptionDetails.Error(), "computerEngine") {
			return fmt.Errorf("reading the page: %w", reply.ExceptionDetails)
		}
		d.send("Runtime.evaluate", params{"expression": engineScript(), "uniqueContextId": d.unique})
	}
	switch answer.Problem {
	case "":
		return nil
	case "stale":
		return errStale
	}
	return &problem{d.withRefs(answer.Problem), answer.Retry}
}

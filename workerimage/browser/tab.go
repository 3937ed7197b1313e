package browser

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	errFrozen     = errors.New("the page does not respond (a script may be stuck); wait, navigate elsewhere or close the tab")
	errCrashed    = errors.New("the tab crashed; navigate to load a page in it again, or close it")
	errTabClosed  = errors.New("the tab has closed")
	errNavigating = errors.New("the page is navigating; try again")
)

// Dialog is an open alert, confirm, prompt or beforeunload. As an error it
// says that the dialog keeps the page from answering.
type Dialog struct {
	Type          string `json:"type"`
	Message       string `json:"message"`
	DefaultPrompt string `json:"defaultPrompt,omitempty"`
}

func (d *Dialog) Error() string {
	if d.Type == "beforeunload" {
		return "a beforeunload dialog is open, asking whether to leave the page and lose unsaved changes"
	}
	return fmt.Sprintf("a dialog is open: %s %q", d.Type, d.Message)
}

func isDialog(err error) bool {
	_, ok := errors.AsType[*Dialog](err)
	return ok
}

// DialogAnswer is a reply to a dialog.
type DialogAnswer struct {
	Accept     bool
	PromptText *string // nil keeps the prompt's default
}

// Tab is a page, in a tab or a popup window.
type Tab struct {
	browser *Browser
	session string
	main    *frame

	// Guarded by browser.mu.
	frames                       map[string]*frame
	opener                       *Tab
	url, title                   string
	closed, crashed, unannounced bool
	closing                      bool
	dialog                       *Dialog
	armed, standing              *DialogAnswer
	dismissUnarmed               bool
	chooser                      *chooser
	uploads                      []string // staging folders
	uploaded                     int64
	console                      []ConsoleMessage
	newErrors                    []string
	requests                     []*Request
	inFlight                     map[string]*Request
	lastRequest                  int
	loads                        int // documents that the main frame has shown
	status                       int
	failure                      *Request // the main frame's failed load
	press                        press
	drag                         []byte // an intercepted drag's data
	action                       action
	answered                     time.Time // when the page was last read

	// Used only by the running action.
	mouse mouse
	seen  *Snapshot
	media map[string]string
}

// ID names the tab for its life: eight hex digits.
func (t *Tab) ID() string { return strings.ToLower(t.main.id[:min(8, len(t.main.id))]) }

// Browser returns the tab's browser.
func (t *Tab) Browser() *Browser { return t.browser }

// Info describes the tab without asking the page anything.
func (t *Tab) Info() TabInfo {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	return TabInfo{ID: t.ID(), URL: t.address(), Title: t.title, Current: t.browser.current == t, Crashed: t.crashed, Dialog: t.dialog}
}

func (t *Tab) address() string {
	for _, url := range []string{t.main.url, t.main.destination, t.url} {
		if url != "" {
			return url
		}
	}
	return "about:blank"
}

// obstacle says why the page cannot answer.
func (t *Tab) obstacle() error {
	switch {
	case t.closed:
		return errTabClosed
	case t.crashed:
		return errCrashed
	case t.dialog != nil:
		return t.dialog
	}
	return nil
}

// await waits for a command that the page must answer, unless the page meets
// an obstacle first, or the optional lost finds one.
func (t *Tab) await(ctx context.Context, p *pending, limit time.Duration, lost func() error, result any) error {
	b := t.browser
	timer := time.NewTimer(limit)
	defer timer.Stop()
	defer p.abandon()
	for {
		b.mu.Lock()
		err, changed := t.obstacle(), b.changed
		if err == nil && lost != nil {
			err = lost()
		}
		b.mu.Unlock()
		if err != nil {
			select {
			case <-p.done:
				if p.err == nil {
					return p.decode(result)
				}
			default:
			}
			return err
		}
		select {
		case <-p.done:
			return p.decode(result)
		case <-changed:
		case <-timer.C:
			return t.silence()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// silence explains a page that did not answer. Tabs can share a process, and so a dialog.
func (t *Tab) silence() error {
	for index, other := range t.browser.Tabs() {
		if info := other.Info(); info.Dialog != nil {
			return fmt.Errorf("%w. In tab %d (id %s) %s", errFrozen, index, info.ID, info.Dialog.Error())
		}
	}
	return errFrozen
}

// call runs a command on the tab's own session.
func (t *Tab) call(ctx context.Context, method string, arguments params, result any) error {
	return t.await(ctx, t.send(method, arguments), t.browser.limits().Operation, nil, result)
}

func (t *Tab) send(method string, arguments params) *pending {
	return t.browser.conn.start(t.session, method, arguments)
}

// Select makes the tab the agent's and brings it to the front, where input is fast and the user sees it.
func (t *Tab) Select(ctx context.Context) error {
	b := t.browser
	var inFront bool
	b.locked(func() {
		if inFront = b.front == t; !t.closed {
			b.current, b.front = t, t
		}
	})
	// Another profile's window may cover this one.
	if b.engine.userHere.Load() || b.engine.front.Swap(b) == b && inFront {
		return nil
	}
	return b.command(ctx, t.session, "Page.bringToFront", nil, nil)
}

// ready brings the tab forward and waits until its page can answer. Chromium
// holds commands back while a navigation awaits its response.
func (t *Tab) ready(ctx context.Context) error {
	if err := t.Select(ctx); err != nil {
		return err
	}
	var obstacle error
	var destination string
	err := t.browser.waitUntil(ctx, t.browser.limits().Answer, func() bool {
		obstacle, destination = t.obstacle(), t.main.destination
		return obstacle != nil || destination == ""
	})
	if errors.Is(err, errTimeout) {
		return fmt.Errorf("the tab is still waiting for %s to answer; wait, or navigate elsewhere", destination)
	}
	if err != nil {
		return err
	}
	return obstacle
}

// Close closes the tab as a person would, so a page may ask first: then the error is a *Dialog.
func (t *Tab) Close(ctx context.Context) error {
	b := t.browser
	if len(b.Tabs()) == 1 { // Chromium exits with its last tab
		if _, err := b.openTab(ctx, true); err != nil {
			return err
		}
	}
	var obstacle error
	b.locked(func() { t.closing, obstacle = true, t.obstacle() })
	ctx = WithYield(ctx, nil)
	if obstacle == nil {
		t.send("Page.close", nil)
		err := b.waitUntil(ctx, b.limits().Requests, func() bool {
			obstacle = t.obstacle()
			return obstacle != nil
		})
		if err == nil && isDialog(obstacle) {
			b.locked(func() { b.current, b.front = t, nil })
			return obstacle
		}
	}
	b.conn.start("", "Target.closeTarget", params{"targetId": t.main.id})
	return b.waitUntil(ctx, b.limits().Operation, func() bool { return t.closed })
}

// AnswerDialog answers the open dialog.
func (t *Tab) AnswerDialog(ctx context.Context, answer DialogAnswer) error {
	b := t.browser
	var dialog *Dialog
	var leaving bool
	b.locked(func() {
		if dialog = t.dialog; dialog != nil {
			t.beginLocked(1)
			leaving = dialog.Type == "beforeunload" && answer.Accept
		}
	})
	if dialog == nil {
		return errors.New("no dialog is open in this tab")
	}
	loads := 0
	b.locked(func() { loads = t.loads })
	if err := t.answer(dialog, answer).wait(ctx, nil); err != nil && !leaving {
		return fmt.Errorf("answering the dialog: %w", err)
	}
	err := b.waitUntil(WithYield(ctx, nil), b.limits().Answer, func() bool {
		return t.closed || t.dialog != dialog && (!leaving || !t.closing && (t.main.destination != "" || t.loads != loads))
	})
	if errors.Is(err, errTimeout) {
		return nil // Settle reports how things stand
	}
	return err
}

func (t *Tab) answer(dialog *Dialog, answer DialogAnswer) *pending {
	text := dialog.DefaultPrompt
	if answer.PromptText != nil {
		text = *answer.PromptText
	}
	return t.send("Page.handleJavaScriptDialog", params{"accept": answer.Accept, "promptText": text})
}

// AnswerDialogsUnasked makes the tab dismiss dialogs as they open, except
// while a user has control. If next is not nil, it answers the next one.
func (t *Tab) AnswerDialogsUnasked(next *DialogAnswer) {
	t.browser.locked(func() {
		t.dismissUnarmed = true
		if next != nil {
			t.armed = next
		}
	})
}

// AnswerDialogsWith replaces the dismissal of AnswerDialogsUnasked, until it is called with nil.
func (t *Tab) AnswerDialogsWith(answer *DialogAnswer) {
	t.browser.locked(func() { t.standing = answer })
}

type viewport struct {
	Title            string
	Width, Height    float64
	Left, Top        float64
	Visible, Focused bool
}

func (t *Tab) viewport(ctx context.Context, limit time.Duration) (view viewport, err error) {
	d, err := t.main.document(ctx, limit)
	if err != nil {
		return view, err
	}
	if err = d.run(ctx, operation{Op: "viewport", limit: limit}, &view); err == nil {
		t.browser.locked(func() { t.title = view.Title })
	}
	return view, err
}

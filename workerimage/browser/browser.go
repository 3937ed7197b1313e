package browser

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/shorten"
)

const (
	maxTabs  = 100
	maxNotes = 50
)

var errTimeout = errors.New("timed out")

// Browser is one Chromium process on one profile.
type Browser struct {
	engine        *Engine
	profile, dir  string
	network       Network
	cmd           *exec.Cmd
	conn          *conn
	home, staging string
	exited        chan struct{}
	publishing    sync.WaitGroup

	cookies cookieFile
	unsaved atomic.Bool // the last copy of the cookie file failed

	// mu guards the rest, and the state of every tab, frame and document.
	mu        sync.Mutex
	changed   chan struct{} // closed and replaced after each event
	tabs      []*Tab
	sessions  map[string]*Tab
	current   *Tab // the agent's
	front     *Tab // nil when unknown
	downloads map[string]*download
	notes     []string
}

// Profile returns the name of the browser's profile.
func (b *Browser) Profile() string { return b.profile }

// PID returns the id of Chromium's main process.
func (b *Browser) PID() int { return b.cmd.Process.Pid }

func (b *Browser) limits() *Limits { return b.engine.limits.Load() }

func (b *Browser) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *Browser) broadcast() {
	close(b.changed)
	b.changed = make(chan struct{})
}

// waitUntil waits for a condition, which it checks with mu held.
func (b *Browser) waitUntil(ctx context.Context, limit time.Duration, condition func() bool) error {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for {
		b.mu.Lock()
		met, changed := condition(), b.changed
		b.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-timer.C:
			return errTimeout
		case <-yielded(ctx):
			return ErrYielded
		case <-b.conn.ctx.Done():
			return errBrowserGone
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// command runs a command that the browser process answers without a page's help.
func (b *Browser) command(ctx context.Context, session, method string, arguments params, result any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, b.limits().Operation, errors.New("the browser does not answer; close it and try again"))
	defer cancel()
	return b.conn.start(session, method, arguments).wait(ctx, result)
}

// Note adds to what the agent is told next.
func (b *Browser) Note(text string) { b.locked(func() { b.note("%s", text) }) }

func (b *Browser) note(format string, args ...any) {
	b.notes = keepLast(append(b.notes, clip(fmt.Sprintf(format, args...), 1000)), maxNotes)
}

// TakeNotes returns, once, what has happened beside the page's own changes:
// tabs that opened or closed, downloads, failed loads and console errors.
func (b *Browser) TakeNotes() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	for index, t := range b.tabs {
		if t.unannounced {
			t.unannounced = false
			b.note("A new tab opened: index %d, id %s, %s", index, t.ID(), t.address())
		}
	}
	if t := b.current; t != nil {
		for _, message := range t.newErrors {
			b.note("Console error: %s", clip(message, 300))
		}
		t.newErrors = nil
	}
	for _, d := range b.downloads {
		b.note("Still downloading %s (%d bytes so far).", d.name, d.received)
	}
	notes := b.notes
	b.notes = nil
	return notes
}

// Tabs returns the open tabs, oldest first.
func (b *Browser) Tabs() []*Tab {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.tabs)
}

// Current returns the agent's tab, or nil if none is open.
func (b *Browser) Current() *Tab {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

// Tab returns the agent's tab, opening one if none is open.
func (b *Browser) Tab(ctx context.Context) (*Tab, error) {
	if t := b.Current(); t != nil {
		return t, nil
	}
	return b.NewTab(ctx)
}

// NewTab opens a blank tab and makes it the agent's.
func (b *Browser) NewTab(ctx context.Context) (*Tab, error) {
	if len(b.Tabs()) >= maxTabs {
		return nil, fmt.Errorf("%d tabs are open, which is the limit; close one first", maxTabs)
	}
	return b.openTab(ctx, false)
}

func (b *Browser) openTab(ctx context.Context, background bool) (*Tab, error) {
	var created struct{ TargetID string }
	if err := b.command(ctx, "", "Target.createTarget", params{"url": "about:blank", "background": background}, &created); err != nil {
		return nil, fmt.Errorf("opening a tab: %w", err)
	}
	var t *Tab
	err := b.waitUntil(WithYield(ctx, nil), b.limits().Operation, func() bool {
		if t = b.tabOf(created.TargetID); t != nil {
			t.unannounced = false
			if !background {
				b.current = t
			}
		}
		return t != nil
	})
	return t, err
}

func (b *Browser) tabOf(target string) *Tab {
	for _, t := range b.tabs {
		if t.main.id == target {
			return t
		}
	}
	return nil
}

// TabInfo describes a tab.
type TabInfo struct {
	ID, URL, Title                 string
	Current, Crashed, Unresponsive bool
	Dialog                         *Dialog
}

// List describes every tab. A frozen one delays it only briefly.
func (b *Browser) List(ctx context.Context) []TabInfo {
	tabs := b.Tabs()
	infos := make([]TabInfo, len(tabs))
	var asking sync.WaitGroup
	for i, t := range tabs {
		asking.Go(func() {
			_, err := t.viewport(ctx, b.limits().Requests)
			infos[i] = t.Info()
			infos[i].Unresponsive = errors.Is(err, errFrozen)
		})
	}
	asking.Wait()
	return infos
}

func keepLast[T any](items []T, n int) []T {
	return slices.Delete(items, 0, max(0, len(items)-n))
}

// clip shortens text to about limit bytes, and copies it so that the rest can be freed.
// Its mark is not the ellipsis that pages use, so that masking can tell where a value may have been cut.
func clip(text string, limit int) string { return shorten.Marked(text, limit, "⋯") }

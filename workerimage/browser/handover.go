package browser

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// UserTookControl leaves dialogs and file choosers to the user.
func (e *Engine) UserTookControl(ctx context.Context) {
	e.userHere.Store(true)
	for _, b := range e.Browsers() {
		for _, t := range b.Tabs() {
			t.send("Input.setInterceptDrags", params{"enabled": false})
			b.locked(func() { t.chooser = nil })
		}
	}
	e.veilPasswords(false)
	e.applyInterception(ctx)
}

// UserHandedBack saves cookies, and moves the agent to the tab that the user left in front.
func (e *Engine) UserHandedBack(ctx context.Context) {
	e.userHere.Store(false)
	defer e.front.Store(nil)
	e.mu.Lock()
	e.bridged = nil
	for i := range e.passwords {
		e.passwords[i].field = "" // later typing must not displace what the user typed
	}
	var work sync.WaitGroup
	for _, b := range e.browsers { // also one that the user has only just closed
		work.Go(func() { b.saveCookies(ctx) })
	}
	e.mu.Unlock()
	e.veilPasswords(true)
	work.Go(func() { e.applyInterception(ctx) })
	for _, b := range e.Browsers() {
		work.Go(func() { b.followUser(ctx) })
	}
	work.Wait()
}

func (b *Browser) followUser(ctx context.Context) {
	tabs := b.Tabs()
	scores := make([]int, len(tabs))
	var asking sync.WaitGroup
	for i, t := range tabs {
		asking.Go(func() {
			view, err := t.viewport(ctx, b.limits().Requests)
			switch {
			case isDialog(err) || view.Visible && view.Focused:
				scores[i] = 6
			case view.Visible:
				scores[i] = 4
			case err != nil: // if all the others are hidden, it is this one
				scores[i] = 2
			}
			if t.Info().Current {
				scores[i]++
			}
		})
	}
	asking.Wait()
	b.locked(func() {
		b.front = nil
		if len(tabs) > 0 {
			if t := tabs[slices.Index(scores, slices.Max(scores))]; !t.closed {
				b.current = t
			}
		}
	})
}

func (e *Engine) interceptsChoosers() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.userHere.Load() || e.bridge != nil
}

// applyInterception waits briefly for the pages that can answer; the others apply it when they can.
func (e *Engine) applyInterception(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, e.limits.Load().Requests)
	defer cancel()
	var sent []*pending
	for _, b := range e.Browsers() {
		b.locked(func() {
			for session, t := range b.sessions {
				p := b.conn.start(session, "Page.setInterceptFileChooserDialog", params{"enabled": e.interceptsChoosers()})
				if t == b.current && t.obstacle() == nil && t.main.destination == "" {
					sent = append(sent, p)
				}
			}
		})
	}
	for _, p := range sent {
		_ = p.wait(ctx, nil)
	}
}

// BridgeChoosers makes a file chooser that the user opens call notify instead of showing. Nil ends that.
func (e *Engine) BridgeChoosers(ctx context.Context, notify func(multiple bool, accept string)) {
	e.mu.Lock()
	e.bridge, e.bridged = notify, nil
	e.mu.Unlock()
	e.applyInterception(ctx)
}

func (e *Engine) offerChooser(c *chooser) {
	var described struct{ Node struct{ Attributes []string } }
	b := c.tab.browser
	_ = c.tab.await(b.conn.ctx, b.conn.start(c.session, "DOM.describeNode", params{"backendNodeId": c.node}), b.limits().Answer, nil, &described)
	accept := ""
	for pair := range slices.Chunk(described.Node.Attributes, 2) {
		if pair[0] == "accept" && len(pair) == 2 {
			accept = clip(pair[1], 1000)
		}
	}
	e.mu.Lock()
	notify := e.bridge
	e.bridged = c
	e.mu.Unlock()
	if notify != nil {
		notify(c.multiple, accept)
	}
}

// AnswerChooser gives private files to the user's bridged chooser. None cancels it.
// The files must stay until the page has sent them.
func (e *Engine) AnswerChooser(ctx context.Context, paths []string) error {
	e.mu.Lock()
	c := e.bridged
	e.mu.Unlock()
	if c == nil {
		return errors.New("no file chooser is open")
	}
	if err := c.answer(ctx, paths); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.bridged == c {
		e.bridged = nil
	}
	return nil
}

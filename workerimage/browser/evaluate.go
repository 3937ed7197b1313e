package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Evaluate runs a function or an expression in the page's own world, and
// returns the result as JSON, or nil for undefined. A function is given the
// element, if there is one, and runs in its frame.
func (t *Tab) Evaluate(ctx context.Context, source string, element *Element) (json.RawMessage, error) {
	b := t.browser
	if err := t.begin(ctx, 0); err != nil {
		return nil, err
	}
	var d *document
	if element != nil {
		d = element.doc
	} else if err := t.onMain(ctx, func(main *document) error { d = main; return nil }); err != nil {
		return nil, err
	}
	var world int
	var origin string
	b.locked(func() {
		world, origin = d.frame.pageContext, d.frame.origin
		b.markScripted(origin)
	})
	// Chromium's own pages can reach settings and files.
	if address := t.Info().URL; strings.HasPrefix(origin, "chrome") || strings.HasPrefix(address, "chrome") || strings.HasPrefix(address, "file") {
		return nil, fmt.Errorf("scripts run only in web pages, not in %s", clip(address, 100))
	}
	const group = "evaluate"
	defer d.send("Runtime.releaseObjectGroup", params{"objectGroup": group})
	var elementArgument []params
	if element != nil {
		id, err := element.inWorld(ctx, world, group)
		if err != nil {
			return nil, err
		}
		elementArgument = []params{{"objectId": id}}
	}
	run := func(method string, arguments params) (remoteObject, error) {
		var reply evaluated[remoteObject]
		arguments["objectGroup"], arguments["userGesture"] = group, true
		if err := t.awaitScript(ctx, d, d.send(method, arguments), &reply); err != nil {
			return reply.Result, err
		}
		if reply.ExceptionDetails != nil {
			return reply.Result, fmt.Errorf("the script failed: %w", reply.ExceptionDetails)
		}
		return reply.Result, nil
	}
	source = strings.TrimRight(strings.TrimSpace(source), ";")
	value, err := run("Runtime.evaluate", params{"expression": "(" + source + "\n)", "contextId": world})
	if details, ok := errors.AsType[*exceptionDetails](err); ok && isSyntaxError(details) { // statements, then
		value, err = run("Runtime.evaluate", params{"expression": source, "contextId": world, "replMode": true, "awaitPromise": true})
	}
	if err != nil {
		return nil, err
	}
	subject := params{"objectId": value.ObjectID}
	switch {
	case value.Type == "undefined":
		return nil, nil
	case value.UnserializableValue != "":
		return json.Marshal(value.UnserializableValue)
	case value.ObjectID == "": // CDP's own JSON would escape all but ASCII
		subject = params{"value": value.Value}
	}
	value, err = run("Runtime.callFunctionOn", params{
		"functionDeclaration": script("evaluate.js"), "executionContextId": world, "awaitPromise": true,
		"arguments": append([]params{subject}, elementArgument...),
	})
	var encoded string
	if err != nil || json.Unmarshal(value.Value, &encoded) != nil {
		return nil, err
	}
	if !json.Valid([]byte(encoded)) { // the page may have replaced JSON.stringify
		return value.Value, nil
	}
	return json.RawMessage(encoded), nil
}

// isSyntaxError tells source that did not compile, and so did not run, from a SyntaxError thrown by running it.
func isSyntaxError(details *exceptionDetails) bool {
	text := details.Exception.Description
	return strings.HasPrefix(text, "SyntaxError") && !strings.Contains(text, "\n    at ")
}

// awaitScript waits for the agent's script, and stops one that hogs the page.
func (t *Tab) awaitScript(ctx context.Context, d *document, p *pending, result any) error {
	limit := t.browser.limits().Operation
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-yielded(ctx):
			if pause(waiting, time.Second) == nil { // a short script completes
				cancel(ErrYielded)
			}
		case <-waiting.Done():
		}
	}()
	err := t.await(waiting, p, limit, nil, result)
	if _, refused := errors.AsType[*protocolError](err); refused && strings.Contains(err.Error(), "navigated") {
		return errors.New("the page navigated before the script had finished")
	}
	if !errors.Is(err, errFrozen) && !errors.Is(err, ErrYielded) {
		return err
	}
	if errors.Is(d.run(ctx, operation{Op: "nothing", limit: time.Second}, nil), errFrozen) {
		d.send("Runtime.terminateExecution", nil)
	}
	if errors.Is(err, ErrYielded) {
		return err
	}
	return fmt.Errorf("the script did not finish within %v", limit)
}

// inWorld returns a handle on the element in another world of its document.
func (e *Element) inWorld(ctx context.Context, world int, group string) (string, error) {
	id, release, err := e.handle(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	var described struct{ Node struct{ BackendNodeID int } }
	if err := e.doc.call(ctx, "DOM.describeNode", params{"objectId": id}, &described); err != nil {
		return "", err
	}
	var resolved struct{ Object remoteObject }
	err = e.doc.call(ctx, "DOM.resolveNode", params{"backendNodeId": described.Node.BackendNodeID, "executionContextId": world, "objectGroup": group}, &resolved)
	return resolved.Object.ObjectID, err
}

// A script can spread to every document of its origin, so an origin is clean
// again only once all of them have been gone at the same time.

func (b *Browser) eachFrame(visit func(*frame)) {
	for _, t := range b.tabs {
		for _, f := range t.frames {
			visit(f)
		}
	}
}

func (b *Browser) markScripted(origin string) {
	b.eachFrame(func(f *frame) { f.scripted = f.scripted || f.origin == origin && strings.HasPrefix(origin, "http") })
}

func (b *Browser) isScripted(origin string) (scripted bool) {
	b.eachFrame(func(f *frame) { scripted = scripted || f.scripted && f.origin == origin })
	return scripted
}

func (d *document) unscripted() (err error) {
	b := d.frame.tab.browser
	b.locked(func() {
		if origin := d.frame.origin; b.isScripted(origin) {
			err = fmt.Errorf("a script that was evaluated on %s may still be running and could read the secret; "+
				"close the other tabs of that site and reload this one by navigating to it, then type the secret", origin)
		}
	})
	return err
}

// ScriptedOrigins returns the origins where an evaluated script may be alive.
func (e *Engine) ScriptedOrigins() []string {
	var origins []string
	for _, b := range e.Browsers() {
		b.locked(func() {
			b.eachFrame(func(f *frame) {
				if f.scripted {
					origins = append(origins, f.origin)
				}
			})
		})
	}
	slices.Sort(origins)
	return slices.Compact(origins)
}

// ReloadScripted replaces every tab where an evaluated script may be alive
// with a new one at the same address. Closing is the one thing that such a
// script cannot refuse or outlive.
func (e *Engine) ReloadScripted(ctx context.Context) error {
	var failures []error
	for _, b := range e.Browsers() {
		failures = append(failures, b.reloadScripted(ctx))
	}
	if left := e.ScriptedOrigins(); len(left) > 0 {
		failures = append(failures, fmt.Errorf("a script may still be running on %s; stop the computer to end it", strings.Join(left, ", ")))
	}
	return errors.Join(failures...)
}

func (b *Browser) reloadScripted(ctx context.Context) error {
	var old []*Tab
	b.locked(func() {
		b.eachFrame(func(f *frame) {
			if f.scripted && !slices.Contains(old, f.tab) {
				old = append(old, f.tab)
			}
		})
	})
	if len(old) == 0 {
		return nil
	}
	current := b.Current()
	addresses := map[*Tab]string{}
	for _, t := range old {
		fresh, err := b.openTab(ctx, true)
		if err != nil {
			return err
		}
		if addresses[fresh] = t.Info().URL; t == current {
			current = fresh
		}
		b.locked(func() { t.closing = true })
		b.conn.start("", "Target.closeTarget", params{"targetId": t.main.id})
	}
	err := b.waitUntil(ctx, b.limits().Operation, func() bool {
		for _, t := range old {
			if t.dialog != nil {
				t.answer(t.dialog, DialogAnswer{Accept: true})
				t.dialog = nil
			}
		}
		return !slices.ContainsFunc(old, func(t *Tab) bool { return !t.closed })
	})
	for fresh, address := range addresses {
		if _, notWeb := NormalizeURL(address); err == nil && notWeb == nil {
			err = fresh.navigate(ctx, address, "Page.navigate", params{"url": address})
			fresh.EndAction()
		}
	}
	b.Note("The pages where a script was evaluated were loaded afresh in new tabs. Their earlier refs are gone.")
	return errors.Join(err, current.Select(ctx))
}

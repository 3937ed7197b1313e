package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

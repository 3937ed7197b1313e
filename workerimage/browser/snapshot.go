package browser

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	maxRefsPerDocument = 250_000
	maxFrameDepth      = 8
	maxShadowDepth     = 12
	maxSnapshotBytes   = 8 << 20
	quickOutline       = 8 << 10 // bytes
)

// Snapshot is an outline of a page, one element to a line.
type Snapshot struct {
	Text string
	// ScrollY and ScrollMax are how far the page itself is and can be scrolled.
	ScrollY, ScrollMax int

	doc     *document
	scrolls string // every frame's position
}

// SnapshotOptions narrows or enriches a snapshot.
type SnapshotOptions struct {
	Root  *Element // nil: the whole page
	Boxes bool     // add each element's box, in its own frame's pixels
}

// Snapshot reads the page, through shadow roots and frames.
func (t *Tab) Snapshot(ctx context.Context, options SnapshotOptions) (snapshot *Snapshot, err error) {
	op := operation{Args: params{"boxes": options.Boxes, "thorough": true}}
	if options.Root != nil {
		if err := t.ready(ctx); err != nil {
			return nil, err
		}
		op.ID = options.Root.number
		return options.Root.doc.outline(ctx, op, 0)
	}
	err = t.onMain(ctx, func(d *document) (err error) {
		snapshot, err = d.outline(ctx, op, 0)
		return err
	})
	if err == nil && !options.Boxes {
		t.seen = snapshot
	}
	return snapshot, err
}

// onMain reads from the main document, again if a navigation replaces it meanwhile.
func (t *Tab) onMain(ctx context.Context, read func(*document) error) error {
	for deadline := time.Now().Add(t.browser.limits().Answer); ; {
		if err := t.ready(ctx); err != nil {
			return err
		}
		d, err := t.main.document(ctx, t.browser.limits().Answer)
		if err == nil {
			err = read(d)
		}
		if !movedOn(err) {
			return err
		}
		if time.Now().After(deadline) {
			return errNavigating
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

func movedOn(err error) bool { return errors.Is(err, errStale) || errors.Is(err, errNavigating) }

type outline struct {
	Text, Title string
	Partial     bool
	Frames      []int // for each suspect, its number if it holds a frame
	Scroll      [3]int
}

// watch ends a context if the document cannot begin a command within patience.
// A walk may be long, but a page that cannot begin one is frozen.
func (d *document) watch(ctx context.Context, patience time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	ping := d.send("Runtime.evaluate", params{"expression": "0", "uniqueContextId": d.unique})
	watchdog := time.AfterFunc(patience, func() {
		select {
		case <-ping.done:
		default:
			cancel(d.frame.tab.silence())
		}
	})
	return ctx, func() {
		watchdog.Stop()
		cancel(nil)
	}
}

func (d *document) outline(ctx context.Context, op operation, depth int) (*Snapshot, error) {
	t := d.frame.tab
	limits := t.browser.limits()
	op.Op, op.limit = "outline", limits.Answer
	if depth > 0 {
		op.limit = limits.Requests
	}
	var quick, unread bool
	t.browser.locked(func() { quick, unread = d.quick, d.refs == nil })
	if !quick {
		var stop func()
		ctx, stop = d.watch(ctx, op.limit)
		defer stop()
		op.limit = limits.Operation
	}
	var inspection *pending
	if unread { // it is sure to have suspects
		op.sent = func() { inspection = d.askAboutSuspects(op.Walk) }
	}
	var page outline
	for range maxShadowDepth {
		op.Walk = d.walks.Add(1)
		if err := d.run(ctx, op, &page); err != nil {
			return nil, err
		}
		if len(page.Frames) == 0 {
			break
		}
		if op.sent == nil {
			inspection = d.askAboutSuspects(op.Walk)
		}
		found, err := d.inspect(ctx, op.Walk, inspection, page.Frames)
		if err != nil {
			return nil, err
		}
		if !found {
			break
		}
		op.Frames, op.Task = 0, false
	}
	t.browser.locked(func() {
		if d.quick = len(page.Text) < quickOutline; d == t.main.doc {
			t.title, t.answered = page.Title, time.Now()
		}
	})
	snapshot := &Snapshot{doc: d, ScrollY: page.Scroll[1], ScrollMax: page.Scroll[2], scrolls: fmt.Sprint(page.Scroll[:2])}
	snapshot.Text = d.withRefs(page.Text)
	d.addFrames(ctx, snapshot, page.Frames, operation{Args: op.Args}, depth)
	if page.Partial || len(snapshot.Text) > maxSnapshotBytes {
		snapshot.Text = clip(snapshot.Text, maxSnapshotBytes) + "\n- note: the page is too large to read whole; snapshot a part of it by CSS selector"
	}
	return snapshot, nil
}

type serializedNode struct {
	Value struct {
		FrameID    string
		ShadowRoot *struct {
			Value struct {
				BackendNodeID int
				Mode          string
			}
		}
	}
}

// objectsOf names a walk's remote objects, so that it releases only its own.
func objectsOf(walk int64) string { return fmt.Sprint("walk", walk) }

// askAboutSuspects asks CDP what scripts cannot see of a walk's
// suspects: which frame each iframe holds, and closed shadow roots.
func (d *document) askAboutSuspects(walk int64) *pending {
	return d.send("Runtime.evaluate", params{
		"expression": fmt.Sprintf("computerEngine.suspectsOf(%d)", walk), "uniqueContextId": d.unique, "objectGroup": objectsOf(walk), "awaitPromise": true,
		"serializationOptions": params{"serialization": "deep", "maxDepth": 1},
	})
}

// inspect takes in the answer, and reports whether it held a new shadow root.
func (d *document) inspect(ctx context.Context, walk int64, inspection *pending, suspects []int) (bool, error) {
	var reply evaluated[struct {
		DeepSerializedValue struct{ Value []serializedNode }
	}]
	err := d.await(ctx, inspection, d.frame.tab.browser.limits().Operation, &reply)
	defer d.send("Runtime.releaseObjectGroup", params{"objectGroup": objectsOf(walk)})
	if err != nil {
		return false, err
	}
	t, children := d.frame.tab, map[int]*frame{}
	var roots []*pending
	t.browser.locked(func() {
		for i, node := range reply.Result.DeepSerializedValue.Value {
			if id := node.Value.FrameID; id != "" && i < len(suspects) && suspects[i] != 0 {
				child := t.frame(id, d.frame.id)
				child.owner = &Element{doc: d, number: suspects[i]}
				children[suspects[i]] = child
			} else if root := node.Value.ShadowRoot; root != nil && root.Value.Mode == "closed" {
				roots = append(roots, d.send("DOM.resolveNode", params{"backendNodeId": root.Value.BackendNodeID, "executionContextId": d.context, "objectGroup": objectsOf(walk)}))
			}
		}
		d.children = children
	})
	adopted := 0
	for _, root := range roots {
		var resolved struct{ Object remoteObject }
		if d.await(ctx, root, 0, &resolved) == nil {
			d.send("Runtime.callFunctionOn", params{"objectId": resolved.Object.ObjectID, "functionDeclaration": "function () { computerEngine.adopt(this) }"})
			adopted++
		}
	}
	if adopted == len(roots) { // or else the next walk asks again
		d.send("Runtime.evaluate", params{"expression": fmt.Sprintf("void computerEngine.answered(%d)", walk), "uniqueContextId": d.unique})
	}
	return len(roots) > 0, nil
}

// addFrames puts each frame's outline under its iframe's line.
func (d *document) addFrames(ctx context.Context, snapshot *Snapshot, numbers []int, op operation, depth int) {
	b := d.frame.tab.browser
	parts := make([]*Snapshot, len(numbers))
	var reading sync.WaitGroup
	for i, number := range numbers {
		var child *frame
		if number != 0 && depth < maxFrameDepth {
			b.locked(func() { child = d.children[number] })
		}
		if child == nil {
			continue
		}
		reading.Go(func() {
			inner, err := child.document(ctx, b.limits().Requests)
			if err == nil {
				parts[i], err = inner.outline(ctx, op, depth+1)
			}
			if movedOn(err) {
				parts[i] = &Snapshot{Text: "- note: this frame is still loading"}
			} else if err != nil {
				parts[i] = &Snapshot{Text: "- note: this frame does not respond"}
			}
		})
	}
	reading.Wait()
	for i, part := range parts {
		if part == nil || part.Text == "" || len(snapshot.Text) > maxSnapshotBytes {
			continue
		}
		text := snapshot.Text
		at := strings.Index(text, d.withRefs("\x01"+strconv.Itoa(numbers[i])+"\x02"))
		if at < 0 {
			continue
		}
		start := strings.LastIndexByte(text[:at], '\n') + 1
		line, _, _ := strings.Cut(text[start:], "\n")
		indent := "\n  " + line[:strings.IndexByte(line, '-')]
		snapshot.Text = text[:start] + strings.TrimSuffix(line, ":") + ":" + indent + strings.ReplaceAll(part.Text, "\n", indent) + text[start+len(line):]
		snapshot.scrolls += part.scrolls
	}
}

// withRefs replaces the page script's element numbers with refs. Refs come
// from one counter, so none is ever given to a second element.
func (d *document) withRefs(text string) string {
	b := d.frame.tab.browser
	defer b.engine.refs.save()
	b.mu.Lock()
	defer b.mu.Unlock()
	if d.refs == nil || len(d.refs) > maxRefsPerDocument {
		d.refs, d.numbers = map[int]int64{}, map[int64]int{}
	}
	var out strings.Builder
	out.Grow(len(text) + len(text)/4)
	for {
		before, rest, marked := strings.Cut(text, "\x01")
		out.WriteString(before)
		if !marked {
			return out.String()
		}
		var digits string
		digits, text, _ = strings.Cut(rest, "\x02")
		number, _ := strconv.Atoi(digits)
		ref := d.refs[number]
		if ref == 0 {
			ref = b.engine.refs.next()
			d.refs[number], d.numbers[ref] = ref, number
		}
		out.WriteString(" [ref=e")
		out.WriteString(strconv.FormatInt(ref, 10))
		out.WriteByte(']')
	}
}

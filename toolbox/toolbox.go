// Package toolbox gathers a shell, a folder's files and any MCP servers into one
// set of tools for an agent.
//
// Each entry has a namespace, and its tools are named <namespace>__<tool>. An
// entry that fails is degraded, and the others carry on.
package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	separator       = "__"
	maxEntries      = 64
	maxNamespaceLen = 32
)

// Errors of the methods that take a namespace.
var (
	ErrExists   = errors.New("the namespace is taken; remove its entry first")
	ErrNotFound = errors.New("no entry has this namespace")
	ErrClosed   = errors.New("the toolbox is closed")
)

var namespacePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*$`)

// ValidateNamespace reports what is wrong with a namespace.
func ValidateNamespace(namespace string) error {
	if len(namespace) > maxNamespaceLen || !namespacePattern.MatchString(namespace) {
		return fmt.Errorf("%.64q is not a valid namespace: use up to %d letters and digits, starting with a letter and joined by single - or _", namespace, maxNamespaceLen)
	}
	return nil
}

// Config describes a toolbox.
type Config struct {
	// Entries are the first entries, by namespace.
	Entries map[string]Entry
	// Managed are closed with the toolbox, after its entries: a [Chrome], say, or a [Process].
	Managed []io.Closer
	// OnChange, if set, is called when the list of tools has changed. Calls come
	// from one goroutine, and changes in quick succession may share one.
	OnChange func()
}

// Toolbox is a set of entries. It is safe for concurrent use.
type Toolbox struct {
	config  Config
	changes chan struct{}
	closed  chan struct{}
	close   func() error

	mu      sync.Mutex
	slots   map[string]*slot
	retired map[*slot]bool // removed, with calls still running
	started bool
	served  []*servedTools
}

// New checks the configuration and starts nothing. Call Close when done.
func New(config Config) (*Toolbox, error) {
	t := &Toolbox{
		config: config, changes: make(chan struct{}, 1), closed: make(chan struct{}),
		slots: map[string]*slot{}, retired: map[*slot]bool{},
	}
	t.close = sync.OnceValue(t.shutDown)
	for namespace, entry := range config.Entries {
		if _, err := t.register(namespace, entry, false, false); err != nil {
			return nil, err
		}
	}
	go t.announceChanges()
	return t, nil
}

// Start connects the entries in parallel, except the deferred ones. It fails
// only if every one that it tried does; [Toolbox.Health] names the others.
// A second call does nothing.
func (t *Toolbox) Start(ctx context.Context) error {
	t.mu.Lock()
	again := t.started
	t.started = true
	t.mu.Unlock()
	if again {
		return nil
	}
	var starting []*slot
	for _, s := range t.sorted() {
		if !s.traits.deferred {
			s.connectFrom(Stopped)
			starting = append(starting, s)
		}
	}
	var failures []error
	for _, s := range starting {
		if err := s.ready(ctx); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) < len(starting) {
		return nil
	}
	return errors.Join(failures...)
}

// Close ends running calls, every entry's processes and whatever is managed.
func (t *Toolbox) Close() error { return t.close() }

func (t *Toolbox) shutDown() error {
	t.mu.Lock()
	close(t.closed)
	slots := slices.AppendSeq(slices.Collect(maps.Values(t.slots)), maps.Keys(t.retired))
	clear(t.slots)
	t.mu.Unlock()
	var wg sync.WaitGroup
	for _, s := range slots {
		wg.Go(func() { <-s.stop(true) })
	}
	wg.Wait()
	var failures []error
	for _, managed := range t.config.Managed {
		failures = append(failures, managed.Close())
	}
	return errors.Join(failures...)
}

func (t *Toolbox) register(namespace string, entry Entry, connect, replace bool) (*slot, error) {
	if err := ValidateNamespace(namespace); err != nil {
		return nil, err
	}
	if entry == nil {
		return nil, fmt.Errorf("%s: the entry is nil", namespace)
	}
	if err := entry.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", namespace, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case isClosed(t.closed):
		return nil, ErrClosed
	case t.slots[namespace] != nil && replace:
		t.retire(t.slots[namespace])
	case t.slots[namespace] != nil:
		return nil, fmt.Errorf("%s: %w", namespace, ErrExists)
	case len(t.slots) >= maxEntries:
		return nil, fmt.Errorf("%s: a toolbox holds at most %d entries; remove one first", namespace, maxEntries)
	}
	s := newSlot(namespace, entry, t.changed)
	t.slots[namespace] = s
	if connect && !s.traits.deferred {
		s.connectFrom(Stopped)
	}
	return s, nil
}

// Add adds an entry and, unless it is deferred, connects it. An entry that fails
// to connect is added as degraded, which is no error. ctx bounds only the wait:
// connecting carries on without it.
func (t *Toolbox) Add(ctx context.Context, namespace string, entry Entry) error {
	return t.add(ctx, namespace, entry, false)
}

// Replace is Remove and Add in one step, so that no call finds the namespace empty.
func (t *Toolbox) Replace(ctx context.Context, namespace string, entry Entry) error {
	return t.add(ctx, namespace, entry, true)
}

func (t *Toolbox) add(ctx context.Context, namespace string, entry Entry, replace bool) error {
	s, err := t.register(namespace, entry, true, replace)
	if err != nil {
		return err
	}
	t.changed()
	_ = s.settle(ctx)
	return nil
}

// Remove drops an entry at once, if there is one, and disconnects it when its
// running calls have finished; call Stop first to end them. ctx bounds only the wait.
func (t *Toolbox) Remove(ctx context.Context, namespace string) {
	t.mu.Lock()
	s := t.slots[namespace]
	if s == nil {
		t.mu.Unlock()
		return
	}
	gone := t.retire(s)
	t.mu.Unlock()
	t.changed()
	_ = await(ctx, gone)
}

// retire returns a channel that closes when the slot's processes are gone. The mutex must be held.
func (t *Toolbox) retire(s *slot) <-chan struct{} {
	delete(t.slots, s.namespace)
	t.retired[s] = true
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		s.calls.Wait()
		<-s.stop(true)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.retired, s)
	}()
	return gone
}

// Restart disconnects an entry, ending its running calls, and connects it again.
// It also starts a deferred or stopped one. On failure the entry is degraded.
func (t *Toolbox) Restart(ctx context.Context, namespace string) error {
	s, err := t.find(namespace)
	if err != nil {
		return err
	}
	s.restart()
	return s.ready(ctx)
}

// Stop disconnects an entry and ends its running calls. The model cannot start it again.
func (t *Toolbox) Stop(ctx context.Context, namespace string) error {
	s, err := t.find(namespace)
	if err != nil {
		return err
	}
	return await(ctx, s.stop(false))
}

// Wait returns when none of the entries is starting, or with the error of ctx.
// Without namespaces it waits for them all.
func (t *Toolbox) Wait(ctx context.Context, namespaces ...string) error {
	for _, s := range t.sorted() {
		if len(namespaces) > 0 && !slices.Contains(namespaces, s.namespace) {
			continue
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Tools lists the tools that are available now, by namespace.
func (t *Toolbox) Tools() []Tool {
	var tools []Tool
	for _, s := range t.sorted() {
		for _, schema := range s.schemas() {
			tools = append(tools, Tool{Schema: schema, Handler: t.handler(schema.Name)})
		}
	}
	return tools
}

func (t *Toolbox) handler(name string) Handler {
	return func(ctx context.Context, args json.RawMessage, progress Progress) *mcp.CallToolResult {
		return t.Call(ctx, name, args, progress)
	}
}

// Has reports whether name is a tool, or could be one of an entry that is not connected.
func (t *Toolbox) Has(name string) bool {
	s := t.owner(name)
	if s == nil {
		return false
	}
	defer s.calls.Done()
	return s.mayHave(name)
}

// Call runs a tool. It waits for an entry that is starting, and reconnects one
// that had the tool before it was degraded.
func (t *Toolbox) Call(ctx context.Context, name string, args json.RawMessage, progress Progress) *mcp.CallToolResult {
	s := t.owner(name)
	if s == nil {
		return unknownTool(name)
	}
	defer s.calls.Done()
	if progress == nil {
		progress = func(float64, float64, string) {}
	}
	return s.call(ctx, name, args, progress)
}

func unknownTool(name string) *mcp.CallToolResult {
	return errorResult("there is no tool %.128q; list the tools again", name)
}

// owner returns a tool's slot, if any, which is not retired before the caller's s.calls.Done.
func (t *Toolbox) owner(name string) *slot {
	namespace, _, ok := strings.Cut(name, separator)
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.slots[namespace]
	if !ok || s == nil {
		return nil
	}
	s.calls.Add(1)
	return s
}

func (t *Toolbox) find(namespace string) (*slot, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.slots[namespace]; s != nil {
		return s, nil
	}
	if isClosed(t.closed) {
		return nil, ErrClosed
	}
	return nil, fmt.Errorf("%.64q: %w", namespace, ErrNotFound)
}

func (t *Toolbox) sorted() []*slot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.slots), func(a, b *slot) int { return strings.Compare(a.namespace, b.namespace) })
}

func (t *Toolbox) changed() { notify(t.changes) }

func (t *Toolbox) announceChanges() {
	for {
		select {
		case <-t.closed:
			return
		case <-t.changes:
		}
		t.mu.Lock()
		served := slices.Clone(t.served)
		t.mu.Unlock()
		for _, server := range served {
			server.update(t)
		}
		if t.config.OnChange != nil {
			t.config.OnChange()
		}
	}
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

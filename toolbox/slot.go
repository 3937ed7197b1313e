package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// relistPause keeps a server that announces changes without end from using a core.
const relistPause = 100 * time.Millisecond

// slot holds an entry and its state.
type slot struct {
	namespace string
	entry     Entry
	traits    traits
	status    Tool
	changed   func()
	calls     sync.WaitGroup

	mu      sync.Mutex
	state   State
	problem string // why it is degraded, without secrets
	run     *run   // the latest, perhaps over
	tools   toolSet
	removed bool
}

// run is one connection, from the attempt to make it until its processes are gone.
type run struct {
	ctx     context.Context
	cancel  context.CancelFunc
	conn    connection    // set under the slot's mutex once connected
	settled chan struct{} // the attempt is over
	ended   chan struct{}
}

func newSlot(namespace string, entry Entry, changed func()) *slot {
	s := &slot{namespace: namespace, entry: entry, traits: entry.traits(), changed: changed, state: Stopped}
	if s.traits.deferred {
		s.state = Deferred
	}
	if s.traits.external {
		s.status = s.statusTool()
	}
	over := make(chan struct{})
	close(over)
	s.run = &run{cancel: func() {}, settled: over, ended: over}
	return s
}

func (s *slot) restart() { s.connectFrom(Starting, Connected, Deferred, Degraded, Stopped) }

// connectFrom starts a new run if the slot is in one of the states.
func (s *slot) connectFrom(states ...State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed || !slices.Contains(states, s.state) {
		return
	}
	previous := s.run
	previous.cancel()
	r := &run{settled: make(chan struct{}), ended: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	s.run = r
	s.enter(Starting, "")
	go func() {
		defer close(r.ended)
		<-previous.ended
		s.serve(r)
	}()
}

// enter changes the state. The mutex must be held.
func (s *slot) enter(state State, problem string) {
	if (s.state == Connected) != (state == Connected) {
		s.changed()
	}
	s.state, s.problem = state, problem
}

func (s *slot) serve(r *run) {
	settle := sync.OnceFunc(func() { close(r.settled) })
	defer settle()
	if r.ctx.Err() != nil {
		return
	}
	timeout := cmp.Or(s.traits.startTimeout, defaultStartTimeout)
	attempt, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	conn, err := s.entry.open(attempt)
	if err == nil {
		defer conn.close()
		err = s.refresh(attempt, r, conn)
	}
	if err != nil && attempt.Err() != nil {
		err = fmt.Errorf("the server did not start within %v", timeout)
	}
	for err == nil {
		settle()
		if err = conn.watch(r.ctx); err == nil {
			listing, cancel := context.WithTimeout(r.ctx, timeout)
			time.Sleep(relistPause)
			err = s.refresh(listing, r, conn)
			cancel()
		}
	}
	s.degrade(r, err)
}

func (s *slot) refresh(ctx context.Context, r *run, conn connection) error {
	listed, err := conn.list(ctx)
	if err != nil {
		return err
	}
	tools := newToolSet(s.namespace, listed, s.traits.external)
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.ctx.Err() == nil {
		if s.state == Connected && tools.digest != s.tools.digest {
			s.changed()
		}
		r.conn, s.tools = conn, tools
		s.enter(Connected, "")
	}
	return nil
}

func (s *slot) degrade(r *run, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.ctx.Err() == nil { // otherwise it was stopped, replaced or degraded already
		r.cancel()
		s.enter(Degraded, s.traits.secrets.describe(cause))
	}
}

// stop ends the run, and returns a channel that closes when its processes are gone.
func (s *slot) stop(forGood bool) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removed = s.removed || forGood
	s.run.cancel()
	s.enter(Stopped, "")
	return s.run.ended
}

// settle waits while the slot is starting.
func (s *slot) settle(ctx context.Context) error {
	for {
		now := s.snapshot()
		if now.state != Starting {
			return nil
		}
		if err := await(ctx, now.run.settled); err != nil {
			return err
		}
	}
}

// ready waits while the slot is starting, and returns why it is not connected.
func (s *slot) ready(ctx context.Context) error {
	err := s.settle(ctx)
	if now := s.snapshot(); err == nil && now.state != Connected {
		err = errors.New(now.reason())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.namespace, err)
	}
	return nil
}

type snapshot struct {
	state   State
	problem string
	run     *run
	conn    connection
	tools   toolSet // the last that were listed
}

func (s *slot) snapshot() snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return snapshot{s.state, s.problem, s.run, s.run.conn, s.tools}
}

func (now snapshot) reason() string {
	switch now.state {
	case Connected:
		return ""
	case Degraded:
		return now.problem
	default:
		return "the entry is " + string(now.state)
	}
}

package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-computers/caddy-computers/authz"
)

// guarded returns a guarded context, and a way to set its check's answer and let time pass.
func guarded(t *testing.T) (context.Context, func(error, time.Duration)) {
	g := New("test")
	settings := &Settings{inForce: g.serving}
	g.current.Store(settings)
	var answer atomic.Pointer[error]
	ctx, stop := g.guard(t.Context(), settings, func(context.Context, *Settings) error { return *answer.Load() })
	t.Cleanup(stop)
	return ctx, func(err error, lasting time.Duration) {
		answer.Store(&err)
		time.Sleep(lasting)
		synctest.Wait()
	}
}

func TestAnOutageGetsAMinuteOfGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, answer := guarded(t)
		answer(authz.ErrUnavailable, 60*time.Second)
		answer(nil, 15*time.Second)
		answer(authz.ErrUnavailable, 74*time.Second) // first noticed after 15 s
		if ctx.Err() != nil {
			t.Fatal("ended within the grace")
		}
		answer(authz.ErrUnavailable, time.Second)
		if !errors.Is(context.Cause(ctx), authz.ErrUnavailable) {
			t.Fatal("outlasted the grace")
		}
	})
}

func TestADefiniteNoGetsNoGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, answer := guarded(t)
		answer(authz.ErrDenied, 15*time.Second)
		if !errors.Is(context.Cause(ctx), authz.ErrDenied) {
			t.Fatal("still open")
		}
	})
}

func TestOnlyFailedSignInsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newSignInLimiter()
		reached := func(ip string, outcome error, attempts int) (n int) {
			for range attempts {
				_ = limiter.attempt(t.Context(), ip, func() error { n++; return outcome })
			}
			return n
		}
		for _, step := range []struct {
			ip      string
			outcome error
			want    int
		}{
			{"192.0.2.1", nil, 100},
			{"192.0.2.1", authz.ErrBadToken, failureBurst},
			{"192.0.2.2", nil, 100},
			{"192.0.2.3", authz.ErrNotInRoom, failureBurst},
			{"2001:db8::1", authz.ErrDenied, failureBurst},
			{"2001:db8::2", authz.ErrDenied, 0},
		} {
			if got := reached(step.ip, step.outcome, 100); got != step.want {
				t.Errorf("%+v: %d attempts got through", step, got)
			}
		}
		time.Sleep(2 * time.Second)
		if got := reached("192.0.2.1", authz.ErrBadToken, 100); got != 2 {
			t.Errorf("%d attempts after two seconds", got)
		}
		crowd := 0
		for i := range 5000 {
			crowd += reached(fmt.Sprintf("2001:db8:%x::1", i+1), authz.ErrBadToken, 1)
		}
		if crowd > failureBurst*crowdFactor {
			t.Errorf("a crowd got %d attempts through", crowd)
		}
	})
}

func TestASignInThatHangsUpIsCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, reached := newSignInLimiter(), 0
		for range 2 * failureBurst {
			ctx, hangUp := context.WithCancel(t.Context())
			_ = limiter.attempt(ctx, "192.0.2.1", func() error { reached++; hangUp(); return authz.ErrUnavailable })
			hangUp()
		}
		if reached != failureBurst {
			t.Errorf("%d attempts got through", reached)
		}
	})
}

func TestAStalledCheckDoesNotDelayAReloadsVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTestGateway(t, nil)
		first := g.Settings()
		ctx, stop := g.guard(t.Context(), first, func(ctx context.Context, settings *Settings) error {
			if settings != first {
				return authz.ErrDenied
			}
			<-ctx.Done()
			return authz.ErrUnavailable
		})
		defer stop()
		time.Sleep(recheckInterval + time.Second)
		g.reload(func(*Settings) {})
		if synctest.Wait(); !errors.Is(context.Cause(ctx), authz.ErrDenied) {
			t.Error("still open")
		}
	})
}

package agent

import (
	"context"
	"log/slog"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

const (
	// launchLimit covers a cold start of Chromium on a busy machine.
	launchLimit   = 45 * time.Second
	handoverLimit = 8 * time.Second
)

func (a *agent) userTookControl() {
	ctx, cancel := context.WithTimeout(a.alive, launchLimit)
	defer cancel()
	if policy := a.policy().Browser; policy.Dialect != contract.DialectOff {
		if err := a.browser.Open(ctx, policy); err != nil {
			slog.Warn("no browser for the user", "error", err)
		}
	}
	a.browser.UserTookControl(ctx)
	if screen := a.screen.current(); screen != nil {
		screen.HideMarker()
	}
	a.recordUser(contract.ActionTake)
	a.peers.announce(contract.EventControlTaken, nil)
}

func (a *agent) userHandedBack() {
	ctx, cancel := context.WithTimeout(context.Background(), handoverLimit)
	defer cancel()
	if screen := a.screen.current(); screen != nil {
		// These fail only when the display has died, and its state with it.
		_ = screen.ReleaseInput()
		_ = screen.ClearSelections()
	}
	a.browser.UserHandedBack(ctx)
	a.recordUser(contract.ActionRelease)
	a.peers.announce(contract.EventControlReleased, nil)
}

func (a *agent) closeScreen() {
	ctx, cancel := context.WithTimeout(context.Background(), handoverLimit)
	defer cancel()
	a.browser.Close(ctx)
	a.screen.close()
}

func (a *agent) displayEnv(ctx context.Context) ([]string, error) {
	screen, err := a.screen.ensure(ctx)
	if err != nil {
		return nil, err
	}
	return screen.Env(), nil
}

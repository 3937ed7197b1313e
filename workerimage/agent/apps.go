package agent

import (
	"context"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/display"
)

// displayOf returns the display of a GUI app, or the main one for "".
func (a *agent) displayOf(ctx context.Context, app string) (*display.Display, error) {
	if app != "" {
		return nil, contract.ErrNotFound
	}
	return a.screen.ensure(ctx)
}

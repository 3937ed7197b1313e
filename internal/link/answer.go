package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddy-computers/caddy-computers/internal/jsonbound"
)

// ErrBadAnswer means that the other end answered with garbage, with too much, or without end.
var ErrBadAnswer = errors.New("the answer is unusable")

// What one request may report: twice what the toolbox takes from a server.
const (
	progressBurst     = 40_000
	progressPerSecond = 1000
	// bytesPerReport is the size at which a report counts as one more.
	bytesPerReport = 16 << 10
)

// progressBudget ends a request whose reports have become a flood.
type progressBudget struct{ limiter *rate.Limiter }

func (b *progressBudget) spend(size int) error {
	if b.limiter == nil {
		b.limiter = rate.NewLimiter(progressPerSecond, progressBurst)
	}
	if !b.limiter.AllowN(time.Now(), 1+size/bytesPerReport) {
		return fmt.Errorf("%w: a flood of progress reports", ErrBadAnswer)
	}
	return nil
}

func decodeAnswer(payload []byte, value any) error {
	if err := jsonbound.Check(payload); err != nil {
		return fmt.Errorf("%w: %w: %w", ErrBadAnswer, ErrTooLarge, err)
	}
	if err := json.Unmarshal(payload, value); err != nil {
		return fmt.Errorf("%w: %w", ErrBadAnswer, err)
	}
	return nil
}

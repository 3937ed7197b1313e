package toolbox

import (
	"errors"
	"sync"
	"time"
)

// A server may send this many messages that nobody asked for. The SDK queues them without limit.
const (
	messageBurst       = 20_000
	messagesPerSecond  = 500
	messagesPerRequest = 100
	// bytesPerMessage is the size at which a message counts as one more.
	bytesPerMessage = 16 << 10
)

var errFlood = errors.New("the server flooded its output")

type messageBudget struct {
	mu    sync.Mutex
	spent float64
	at    time.Time
}

// spend accounts for output, and returns errFlood when there has been too much.
func (b *messageBudget) spend(messages, size int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.spent = max(0, b.spent-now.Sub(b.at).Seconds()*messagesPerSecond) + float64(messages) + float64(size)/bytesPerMessage
	b.at = now
	if b.spent > messageBurst {
		return errFlood
	}
	return nil
}

func (b *messageBudget) credit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent -= messagesPerRequest
}

// Package tail keeps the end of a process's output, to explain why it ended.
package tail

import (
	"strings"
	"sync"
)

const keptBytes = 4 << 10

// Buffer keeps the end of what is written to it. Its zero value is ready, and it is safe for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	kept []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.kept = append(b.kept, p...)
	b.kept = b.kept[max(0, len(b.kept)-keptBytes):]
	return len(p), nil
}

// String returns what is kept, without surrounding space or broken characters.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(b.kept), ""))
}

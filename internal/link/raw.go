package link

import (
	"errors"
	"io"
	"sync"

	"github.com/libp2p/go-yamux/v5"
)

// maxChunk is the most that crosses the link in one piece.
const maxChunk = 256 << 10

var chunks = sync.Pool{New: func() any { return new([maxChunk]byte) }}

// rawConn is a stream that carries bytes instead of frames.
type rawConn struct{ *yamux.Stream }

// Close closes as TCP does: what was written still arrives, but a peer that
// goes on writing is reset rather than left blocked on a full window.
func (c rawConn) Close() error { return errors.Join(c.CloseWrite(), c.Reset()) }

// WriteTo copies in large pieces, and holds no buffer while the stream is silent.
func (c rawConn) WriteTo(w io.Writer) (total int64, err error) {
	for err == nil {
		if _, err = c.Read(nil); err != nil { // waits for data, and takes none
			break
		}
		chunk := chunks.Get().(*[maxChunk]byte)
		var n int
		if n, err = c.Read(chunk[:]); n > 0 {
			n, err = w.Write(chunk[:n]) // a failed read fails again
			total += int64(n)
		}
		chunks.Put(chunk)
	}
	if err == io.EOF {
		err = nil
	}
	return total, err
}

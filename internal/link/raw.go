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
type rawConn struct {
	*yamux.Stream
	counter *pieceCounter
	unread  pieces
}

func (c *rawConn) Read(p []byte) (int, error) {
	total, err := c.Stream.Read(p)
	for n := total; n > 0 && c.unread.take() > manyPieces && err == nil && total < len(p); total += n {
		n, err = c.Stream.Read(p[total:])
	}
	return total, err
}

// Close closes as TCP does: what was written still arrives, but a peer that
// goes on writing is reset rather than left blocked on a full window.
func (c *rawConn) Close() error {
	c.counter.streams.Delete(c.StreamID())
	return errors.Join(c.CloseWrite(), c.Reset())
}

// WriteTo copies in large pieces, and holds no buffer while the stream is silent.
func (c *rawConn) WriteTo(w io.Writer) (total int64, err error) {
	for err == nil {
		// An empty read waits for data, and takes none.
		if _, err := c.Read(nil); errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return total, err
		}
		chunk := chunks.Get().(*[maxChunk]byte)
		if n, _ := c.Read(chunk[:]); n > 0 { // its error would come again above
			n, err = w.Write(chunk[:n])
			total += int64(n)
		}
		chunks.Put(chunk)
	}
	return total, err
}

package egress

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// halfOpenTimeout ends a connection that one side has finished with, once the other has been silent this long.
const halfOpenTimeout = 10 * time.Minute

// Splice copies both ways and passes half-closes on. It returns, with both
// connections closed, when both directions have ended or either has failed.
func Splice(a, b net.Conn) {
	splice(a, b, halfOpenTimeout)
}

func splice(a, b net.Conn, patience time.Duration) {
	closeBoth := func() {
		a.Close()
		b.Close()
	}
	defer closeBoth()
	var halfOpen atomic.Bool
	pump := func(to, from net.Conn) {
		source := readerFunc(func(p []byte) (int, error) {
			if halfOpen.Load() {
				_ = from.SetReadDeadline(time.Now().Add(patience))
			}
			return from.Read(p)
		})
		if _, err := io.Copy(to, source); err != nil {
			closeBoth()
			return
		}
		halfOpen.Store(true)
		_ = to.SetReadDeadline(time.Now().Add(patience))
		_ = closeWrite(to) // if it has gone, what it sent is still to be read
	}
	var other sync.WaitGroup
	other.Go(func() { pump(a, b) })
	pump(b, a)
	other.Wait()
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

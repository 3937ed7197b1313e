package egress

import (
	"errors"
	"net"
	"testing"
	"time"
)

func tcpPair(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	far, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestSpliceEndsAHalfOpenConnectionThatStaysSilent(t *testing.T) {
	client, a := tcpPair(t)
	b, _ := tcpPair(t)
	must(t, client.Close())
	splice(a, b, time.Millisecond)
	if _, err := b.Write([]byte{0}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the other side gave %v", err)
	}
}

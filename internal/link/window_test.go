package link

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"runtime"
	"testing"

	"github.com/libp2p/go-yamux/v5"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestWindowsShareOneAllowanceForGrowth(t *testing.T) {
	var all allowance
	open := func() yamux.MemoryManager {
		w, _ := all.open()
		if err := w.ReserveMemory(firstWindow, 0); err != nil {
			t.Fatalf("a first window was refused: %v", err)
		}
		return w
	}
	greedy, other := open(), open()
	if err := greedy.ReserveMemory(maxGrowth, 0); err != nil {
		t.Fatal(err)
	}
	if open(); other.ReserveMemory(1, 0) == nil {
		t.Fatal("a window grew past the allowance")
	}
	greedy.Done()
	if other.ReserveMemory(1, 0) == nil {
		t.Fatal("an ended stream gave its share back while it could still hold bytes")
	}
	runtime.KeepAlive(greedy)
	testenv.Eventually(t, "a collected stream's share is back", func() bool {
		runtime.GC()
		return other.ReserveMemory(maxGrowth, 0) == nil
	})
}

func TestACopyOfARawStreamIsWhole(t *testing.T) {
	sent := make([]byte, 3*maxWindow+1)
	rand.Read(sent)
	mux := &Mux{}
	echo.HandleStream(mux, func(context.Context, string) (string, func(net.Conn), error) {
		return "", func(conn net.Conn) { _, _ = conn.Write(sent) }, nil
	})
	_, conn, err := echo.Open(t.Context(), connect(t, mux), "")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var received bytes.Buffer
	if n, err := io.Copy(&received, conn); err != nil || n != int64(len(sent)) || !bytes.Equal(received.Bytes(), sent) {
		t.Fatalf("%d bytes of %d: %v", n, len(sent), err)
	}
}

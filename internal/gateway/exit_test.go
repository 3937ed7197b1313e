package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestABodyLeftUnreadDoesNotHoldUpTheExit(t *testing.T) {
	g := &Gateway{}
	g.serving, g.stopServing = context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		defer g.unblockAtExit(w)()
		g.stopServing()
	}))
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	_, _ = io.WriteString(conn, "PUT / HTTP/1.1\r\nHost: gateway\r\nContent-Length: 100\r\n\r\nhalf")
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Errorf("the server still waits for the rest: %v", err)
	}
}

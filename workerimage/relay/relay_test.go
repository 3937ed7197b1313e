package relay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/egress"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

var must = testenv.Must

func refuseAll(_ context.Context, host string, _ int) (net.Conn, error) {
	return nil, &egress.Refusal{Rule: "deny_hosts", Message: host + " is in deny_hosts\r\nInjected: yes"}
}

func open(t *testing.T, listen func(DialFunc) (*Relay, error), dial DialFunc) *Relay {
	r, err := listen(dial)
	must(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func portOf(addr net.Addr) int { return addr.(*net.TCPAddr).Port }

// echoAtEnd starts a server that answers only once its client has half-closed.
func echoAtEnd(t *testing.T) int {
	server, err := listen("127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { server.Close() })
	go server.serve(func(conn net.Conn) {
		request, _ := io.ReadAll(conn)
		_, _ = conn.Write(request)
	})
	return portOf(server.Addr())
}

func connect(t *testing.T, address string) *net.TCPConn {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn.(*net.TCPConn)
}

// exchange sends everything at once, half-closes, and returns all that comes back.
func exchange(t *testing.T, address, request string) string {
	conn := connect(t, address)
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	_ = conn.CloseWrite()
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func socksRequest(command byte, host string, port int) string {
	return string(append(append([]byte{5, 1, 0, 5, command, 0, addressName, byte(len(host))}, host...), byte(port>>8), byte(port)))
}

func socksReply(code byte) string { return string([]byte{5, 0, 5, code, 0, 1, 0, 0, 0, 0, 0, 0}) }

func TestSOCKS(t *testing.T) {
	port, reserved := echoAtEnd(t), echoAtEnd(t)
	r := open(t, ListenSOCKS, Route(refuseAll, reserved))
	other := open(t, ListenHTTP, refuseAll)
	for request, want := range map[string]string{
		socksRequest(1, "app.localhost", port) + "hello":                                             socksReply(replySucceeded) + "hello",
		socksRequest(1, "::ffff:127.0.0.1", port) + "hello":                                          socksReply(replySucceeded) + "hello",
		"\x05\x01\x00\x05\x01\x00\x01\x7f\x00\x00\x01" + string([]byte{byte(port >> 8), byte(port)}): socksReply(replySucceeded),
		socksRequest(1, "example.org", 443):                                                          socksReply(replyNotAllowed),
		socksRequest(1, "localhost", reserved):                                                       socksReply(replyNotAllowed),
		socksRequest(1, "127.1", portOf(r.listener.Addr())):                                          socksReply(replyNotAllowed),
		socksRequest(1, "localhost", portOf(other.listener.Addr())):                                  socksReply(replyNotAllowed),
		socksRequest(1, "localhost", 0):                                                              socksReply(replyUnreachable),
		socksRequest(3, "localhost", port):                                                           socksReply(replyUnsupportedCommand),
		"\x05\x01\x02":                                                                               "\x05\xff",
	} {
		if reply := exchange(t, r.Addr(), request); reply != want {
			t.Errorf("%q got %q, want %q", request, reply, want)
		}
	}
	if reason := r.Refusal("EXAMPLE.org.", 443); !strings.Contains(reason, "deny_hosts") {
		t.Errorf("the refusal is %q", reason)
	}
	if reason := r.Refusal("example.org", 80) + r.Refusal("app.localhost", port); reason != "" {
		t.Errorf("a refusal from nowhere: %q", reason)
	}
}

func TestRefusalsAreBoundedAndEndWithASuccess(t *testing.T) {
	failure := errors.New("down")
	r := open(t, ListenSOCKS, func(context.Context, string, int) (net.Conn, error) { return nil, failure })
	for port := range maxFailures + 1 {
		_, _ = r.dial(t.Context(), "example.org", port)
	}
	if r.Refusal("example.org", 0) != "" || r.Refusal("example.org", 1) != "down" {
		t.Error("the wrong failure was forgotten")
	}
	failure = nil
	if _, _ = r.dial(t.Context(), "example.org", 1); r.Refusal("example.org", 1) != "" {
		t.Error("a failure outlived a success")
	}
}

func TestConnect(t *testing.T) {
	r := open(t, ListenHTTP, Route(refuseAll))
	reply := exchange(t, r.Addr(), fmt.Sprintf("CONNECT localhost:%d HTTP/1.1\r\nHost: elsewhere\r\n\r\nhello", echoAtEnd(t)))
	if reply != "HTTP/1.1 200 Connection established\r\n\r\nhello" {
		t.Errorf("got %q", reply)
	}
	for request, want := range map[string]string{
		"CONNECT example.org:443": "HTTP/1.1 403 example.org is in deny_hosts",
		"CONNECT example.org":     "HTTP/1.1 403 \"example.org\" is blocked",
		"CONNECT localhost:0":     "HTTP/1.1 502 ",
		"GET /":                   "HTTP/1.1 400 ",
	} {
		reply := exchange(t, r.Addr(), request+" HTTP/1.1\r\nHost: example.org\r\n\r\n")
		if !strings.HasPrefix(reply, want) || strings.Contains(reply, "\nInjected") {
			t.Errorf("%s got %q", request, reply)
		}
	}
}

func TestPlainHTTPStreamsAndIsUnchanged(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s [%s%s]\n", r.RequestURI, body, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer site.Close()
	r := open(t, ListenHTTP, Route(refuseAll))
	proxy := &url.URL{Scheme: "http", Host: r.Addr(), User: url.User("me")}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}, Timeout: testenv.Patience}

	reply, err := client.Post(site.URL+"/a%2Fb?x=1;y=%zz", "text/plain", strings.NewReader("body"))
	must(t, err)
	defer reply.Body.Close()
	if line, _ := bufio.NewReader(reply.Body).ReadString('\n'); line != "/a%2Fb?x=1;y=%zz body []\n" {
		t.Errorf("the site got %q", line)
	}

	refused, err := client.Get("http://example.org/")
	must(t, err)
	defer refused.Body.Close()
	if body, _ := io.ReadAll(refused.Body); refused.StatusCode != http.StatusForbidden || !strings.Contains(string(body), "deny_hosts") {
		t.Errorf("got %s: %s", refused.Status, body)
	}
}

func TestForward(t *testing.T) {
	target := echoAtEnd(t)
	closer, err := Forward(0, func(ctx context.Context) (net.Conn, error) { return Route(refuseAll)(ctx, "localhost", target) })
	must(t, err)
	defer closer.Close()
	port := portOf(closer.(listeners)[0].Addr())
	r := open(t, ListenSOCKS, Route(refuseAll))
	if reply := exchange(t, r.Addr(), socksRequest(1, "localhost", port)+"hello"); reply != socksReply(replySucceeded)+"hello" {
		t.Errorf("got %q", reply)
	}
	if _, err := Forward(port, nil); err == nil {
		t.Error("a port in use was forwarded")
	}
}

func TestConnectionsAreBoundedAndEndWithTheRelay(t *testing.T) {
	remotes := make(chan net.Conn, maxConnections+1)
	r := open(t, ListenSOCKS, func(context.Context, string, int) (net.Conn, error) {
		near, far := net.Pipe()
		remotes <- far
		return near, nil
	})
	tunnel := func() (net.Conn, error) {
		conn := connect(t, r.Addr())
		_, _ = io.WriteString(conn, socksRequest(1, "example.org", 80))
		_, err := io.ReadFull(conn, make([]byte, len(socksReply(0))))
		return conn, err
	}
	var last net.Conn
	for range maxConnections {
		var err error
		last, err = tunnel()
		must(t, err)
	}
	if _, err := tunnel(); err == nil {
		t.Fatal("a connection above the limit was served")
	}
	last.Close()
	testenv.Eventually(t, "its place is free", func() bool {
		_, err := tunnel()
		return err == nil
	})
	must(t, r.Close())
	for range maxConnections + 1 {
		remote := <-remotes
		_ = remote.SetDeadline(time.Now().Add(testenv.Patience))
		if _, err := remote.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	}
}

func FuzzSOCKS(f *testing.F) {
	f.Add([]byte(socksRequest(1, "example.org", 80) + "data"))
	f.Add([]byte("\x05\x02\x02\x00\x05\x01\x00\x040123456789abcdef\x01\xbb"))
	negotiate := func(input *bytes.Reader) (string, int, error) {
		return negotiateSOCKS(struct {
			io.Reader
			io.Writer
		}{input, io.Discard})
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		reader := bytes.NewReader(input)
		host, port, err := negotiate(reader)
		if err != nil {
			return
		}
		used := input[:len(input)-reader.Len()]
		if port != int(used[len(used)-2])<<8|int(used[len(used)-1]) || len(host) > 255 {
			t.Fatalf("%q gives %q port %d", used, host, port)
		}
		if _, _, err := negotiate(bytes.NewReader(used[:len(used)-1])); err == nil {
			t.Fatalf("%q passes without its last byte", used)
		}
	})
}

func TestRelaysKeepAboveThePortsThatLinuxHandsOut(t *testing.T) {
	// Among so many, some all but surely try a port that is taken.
	for range 300 {
		if port := open(t, ListenSOCKS, refuseAll).listener.Addr().(*net.TCPAddr).Port; port <= 60999 {
			t.Fatalf("a relay took port %d", port)
		}
	}
}

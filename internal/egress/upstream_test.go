package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

var must = testenv.Must

// dialThroughProxy reaches example.org through a proxy on loopback, which speaks TLS up to tlsVersion, or none at zero.
func dialThroughProxy(t *testing.T, tlsVersion uint16, handler http.HandlerFunc) (net.Conn, error) {
	proxy := httptest.NewUnstartedServer(handler)
	t.Cleanup(proxy.Close)
	d := new(recorder).dialer()
	if tlsVersion == 0 {
		proxy.Start()
	} else {
		proxy.TLS = &tls.Config{MaxVersion: tlsVersion}
		proxy.StartTLS()
		d.proxyTLS = proxy.Client().Transport.(*http.Transport).TLSClientConfig
	}
	d.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, proxy.Listener.Addr().String())
	}
	policy := contract.EgressPolicy{UpstreamProxy: strings.Replace(proxy.URL, "://", "://me:p%40ss@", 1)}
	return d.Dial(t.Context(), always(policy), "Example.org", 80)
}

func TestReplyArrivesAfterAHalfCloseThroughAProxy(t *testing.T) {
	for _, version := range []uint16{0, tls.VersionTLS12, tls.VersionTLS13} {
		conn, err := dialThroughProxy(t, version, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodConnect || r.Host != "example.org:80" || r.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==" {
				t.Errorf("the proxy got %s %s %v", r.Method, r.Host, r.Header)
			}
			client, from, _ := http.NewResponseController(w).Hijack()
			defer client.Close()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\nbanner ")
			request := make([]byte, len("request"))
			_, _ = io.ReadFull(from, request)
			if version == tls.VersionTLS12 {
				// Such a proxy takes the end of its input for the end of the connection.
				_ = client.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
				if _, err := from.ReadByte(); errors.Is(err, io.EOF) {
					return
				}
			} else {
				_, _ = io.Copy(io.Discard, from)
			}
			_, _ = client.Write(request)
		})
		must(t, err)
		_, err = io.WriteString(conn, "request")
		must(t, errors.Join(err, closeWrite(conn)))
		if reply, _ := io.ReadAll(conn); string(reply) != "banner request" {
			t.Errorf("TLS version %x: got %q", version, reply)
		}
		conn.Close()
	}
}

func TestProxyRefusals(t *testing.T) {
	for status, want := range map[int]string{403: "rule upstream_proxy", 407: "check the user and password", 503: "answered 503"} {
		_, err := dialThroughProxy(t, 0, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "p@ss", status) })
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "p@ss") {
			t.Errorf("%d gave %v", status, err)
		}
	}
}

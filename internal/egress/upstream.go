package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	maxProxyReplyHeader = 64 << 10
	// replyLinger is how long a reply may take after a half-close that cannot be passed on.
	replyLinger = 30 * time.Second
)

// upstream is an operator's proxy. The rules do not apply to its own address.
type upstream struct {
	host, port    string
	secure        bool
	authorization string
}

// parseUpstream never quotes text, any part of which may be a password.
func parseUpstream(text string) (*upstream, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil, errors.New("it is not a valid URL (percent-encode any special character in a password)")
	}
	defaultPort, known := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	if !known {
		return nil, errors.New("only HTTP and HTTPS proxies are supported")
	}
	if strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, errors.New("it has a path, query or fragment")
	}
	host, err := parseHost(parsed.Hostname())
	if err != nil {
		return nil, errors.New("its host is not valid")
	}
	proxy := &upstream{host: host.String(), port: cmp.Or(parsed.Port(), defaultPort), secure: parsed.Scheme == "https"}
	if port, _ := strconv.Atoi(proxy.port); !validPort(port) {
		return nil, errors.New("its port is not a number from 1 to 65535")
	}
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		proxy.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(parsed.User.Username()+":"+password))
	}
	return proxy, nil
}

// address is "" for no proxy.
func (u *upstream) address() string {
	if u == nil {
		return ""
	}
	return net.JoinHostPort(u.host, u.port)
}

func (d *Dialer) dialThrough(ctx context.Context, proxy *upstream, destination string) (net.Conn, error) {
	raw, err := d.dial(ctx, proxy.address())
	if err != nil {
		return nil, failed("cannot connect to the upstream proxy", err)
	}
	conn := raw
	if proxy.secure {
		config := cmp.Or(d.proxyTLS, &tls.Config{}).Clone()
		config.ServerName = proxy.host
		conn = tls.Client(raw, config)
	}
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	tunnel, err := proxy.connect(conn, destination)
	if !stop() {
		return nil, failed("the upstream proxy did not connect to "+destination, ctx.Err())
	}
	if err != nil {
		raw.Close()
	}
	return tunnel, err
}

func (u *upstream) connect(conn net.Conn, destination string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: destination}, Host: destination, Header: http.Header{}}
	if u.authorization != "" {
		request.Header.Set("Proxy-Authorization", u.authorization)
	}
	if err := request.Write(conn); err != nil {
		return nil, failed("cannot talk to the upstream proxy", err)
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxProxyReplyHeader))
	// The body stays unread: after a success it is the tunnel, and a proxy's error page may echo our credentials.
	reply, err := http.ReadResponse(reader, request)
	switch {
	case err != nil:
		return nil, &failure{"the upstream proxy gave no HTTP reply; check the scheme and port of upstream_proxy", err}
	case reply.StatusCode == http.StatusForbidden:
		return nil, ruleUpstream.refuse(destination)
	case reply.StatusCode == http.StatusProxyAuthRequired:
		return nil, errors.New("the upstream proxy answered 407; check the user and password in upstream_proxy")
	case reply.StatusCode/100 != 2:
		return nil, fmt.Errorf("the upstream proxy answered %d for %s", reply.StatusCode, destination)
	}
	early, _ := reader.Peek(reader.Buffered())
	return &tunnel{Conn: conn, early: early}, nil
}

// tunnel is a proxy's connection, with the bytes that arrived behind its reply.
type tunnel struct {
	net.Conn
	early []byte
}

func (t *tunnel) Read(p []byte) (int, error) {
	if len(t.early) == 0 {
		return t.Conn.Read(p)
	}
	n := copy(p, t.early)
	t.early = t.early[n:]
	return n, nil
}

func (t *tunnel) CloseWrite() error {
	if secure, ok := t.Conn.(*tls.Conn); ok && secure.ConnectionState().Version < tls.VersionTLS13 {
		// Before TLS 1.3 there is no half-close: the proxy would drop the reply.
		time.AfterFunc(replyLinger, func() { t.Close() })
		return nil
	}
	return closeWrite(t.Conn)
}

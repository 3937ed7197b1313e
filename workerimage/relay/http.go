package relay

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"
)

const (
	maxHeaderBytes = 256 << 10
	idleTimeout    = time.Minute
)

// ListenHTTP starts an HTTP proxy, for CONNECT and plain http, on a free loopback port.
func ListenHTTP(dial DialFunc) (*Relay, error) {
	r, err := newRelay(dial)
	if err != nil {
		return nil, err
	}
	silent := log.New(io.Discard, "", 0) // errors quote URLs, which may hold secrets
	plain := &httputil.ReverseProxy{
		Rewrite: keepRequest,
		Transport: &http.Transport{
			DialContext: DialFunc(r.dial).DialContext,
			// A connection for each request, so that each meets the rules of its moment.
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), statusOf(err))
		},
	}
	server := &http.Server{
		ReadHeaderTimeout: requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          silent,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch {
			case request.Method == http.MethodConnect:
				r.serveConnect(w, request)
			case request.URL.Scheme == "http" && request.URL.Host != "":
				_ = http.NewResponseController(w).EnableFullDuplex()
				w.Header()["Content-Type"] = nil // pass on the origin's, or none
				plain.ServeHTTP(w, request)
			default:
				http.Error(w, "this is a proxy: ask for a whole http:// URL, or use CONNECT", http.StatusBadRequest)
			}
		}),
	}
	go func() { _ = server.Serve(r.listener) }() // it ends when the listener closes
	return r, nil
}

// keepRequest restores what ReverseProxy removes on behalf of a server.
func keepRequest(request *httputil.ProxyRequest) {
	request.Out.URL.RawQuery = request.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := request.In.Header[name]; ok {
			request.Out.Header[name] = values
		}
	}
}

func (r *Relay) serveConnect(w http.ResponseWriter, request *http.Request) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// Not the request's context, which a client's early half-close cancels.
	remote, err := DialFunc(r.dial).DialContext(r.listener.ctx, "tcp", request.Host)
	if err != nil {
		// Most programs show only the status line of a failed CONNECT, so the reason goes there too.
		reason := printableASCII(err.Error())
		fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n",
			statusOf(err), reason, len(reason)+1, reason)
		return
	}
	// A failed write fails again in the splice, which closes both.
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	if early, _ := buffered.Peek(buffered.Reader.Buffered()); len(early) > 0 {
		_, _ = remote.Write(early)
	}
	r.listener.splice(client, remote)
}

func statusOf(err error) int {
	if isRefusal(err) {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

func printableASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text[:min(len(text), maxReasonSize)])
}

package toolbox

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpguts"
)

// HTTP is an entry for an MCP server on Streamable HTTP.
type HTTP struct {
	URL string
	// Headers go with every request. Their values are treated as secrets, and
	// removed from errors, as is all of the URL but its origin.
	Headers map[string]string
	// Transport, if set, replaces [http.DefaultTransport].
	Transport http.RoundTripper
	ServerOptions
}

// Validate reports what is wrong with the entry.
func (h HTTP) Validate() error {
	if _, err := h.endpoint(); err != nil {
		return err
	}
	for name, value := range h.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("a header's name is not valid: give it without a colon or spaces, and its value apart")
		}
		if !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)) {
			return fmt.Errorf("the value of the header %s holds a line break or a control character; remove it", name)
		}
	}
	return nil
}

func (h HTTP) endpoint() (*url.URL, error) {
	endpoint, err := url.Parse(strings.TrimSpace(h.URL))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" {
		return nil, errors.New("the URL is not valid: write it like https://example.org/mcp")
	}
	return endpoint, nil
}

func (h HTTP) traits() traits {
	secrets := slices.Collect(maps.Values(h.Headers))
	for _, value := range h.Headers {
		if _, credential, ok := strings.Cut(strings.TrimSpace(value), " "); ok {
			secrets = append(secrets, credential)
		}
	}
	if endpoint, err := h.endpoint(); err == nil {
		secrets = append(secrets, endpoint.RawQuery)
		for _, values := range endpoint.Query() {
			secrets = append(secrets, values...)
		}
		if len(endpoint.Path) > len("/api/v1/mcp") { // some services put the key in the path
			secrets = append(secrets, endpoint.Path, endpoint.EscapedPath())
		}
		if user := endpoint.User; user != nil {
			password, _ := user.Password()
			secrets = append(secrets, user.Username(), password, base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		}
	}
	return h.traitsWith(newRedactor(secrets))
}

func (h HTTP) open(ctx context.Context) (connection, error) {
	endpoint, err := h.endpoint()
	if err != nil {
		return nil, err
	}
	r := newRemote(h.ServerOptions)
	link, cut := context.WithCancel(context.Background())
	r.hangUp = func() {
		defer cut()
		if r.session != nil { // let the server hear that the session is over
			ended := make(chan struct{})
			go func() { r.session.Close(); close(ended) }()
			select {
			case <-ended:
			case <-time.After(exitGrace):
			}
		}
	}
	client := &http.Client{Transport: &serverTransport{entry: h, origin: endpoint, link: link, remote: r}}
	return r.connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint.String(), HTTPClient: client})
}

// refusedKey holds an *atomic.Bool that is set if the call's own request met an unknown session.
type refusedKey struct{}

// serverTransport adds an entry's headers, keeps them to its origin and bounds what comes back.
type serverTransport struct {
	entry  HTTP
	origin *url.URL
	link   context.Context
	remote *remote
}

func (t *serverTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != t.origin.Scheme || !strings.EqualFold(request.URL.Host, t.origin.Host) {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, errors.New("the server redirects to another origin; configure that URL if you trust it")
	}
	ctx, cancel := context.WithCancel(request.Context())
	unlink := context.AfterFunc(t.link, cancel)
	release := func() { unlink(); cancel() }
	request = request.Clone(ctx)
	for name, value := range t.entry.Headers {
		request.Header.Set(name, strings.TrimSpace(value))
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	transport := t.entry.Transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		release()
		return nil, err
	}
	if refused, ok := ctx.Value(refusedKey{}).(*atomic.Bool); ok && request.Method == http.MethodPost {
		refused.Store(response.StatusCode == http.StatusNotFound && request.Header.Get("Mcp-Session-Id") != "")
	}
	events := response.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
	response.Body = &boundedBody{ReadCloser: response.Body, remote: t.remote, events: events, release: release}
	return response, nil
}

type boundedBody struct {
	io.ReadCloser
	remote  *remote
	events  bool // the SDK bounds each event, so only their rate is left to us
	size    int
	release func()
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	var excess error
	if b.events {
		excess = b.remote.budget.spend(bytes.Count(p[:n], []byte("\n\n"))+bytes.Count(p[:n], []byte("\n\r\n")), n)
	} else if b.size += n; b.size > maxMessageBytes {
		excess = fmt.Errorf("the server sent a message over %d MiB", maxMessageBytes>>20)
	}
	if excess != nil {
		b.remote.fail(excess)
		return 0, excess
	}
	return n, err
}

func (b *boundedBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

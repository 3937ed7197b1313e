package browser

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-rod/rod/lib/cdp"
)

// What a tab remembers of its traffic.
const (
	maxRequests = 300
	maxHeaders  = 4096 // bytes, of each request and response
	maxBody     = 8 << 20
)

// Request is a request of the present page. Headers that carry credentials are masked.
type Request struct {
	Number                          int // from 1, for the life of the page
	Method, URL, Type               string
	Status                          int
	Failure                         string
	RequestHeaders, ResponseHeaders string
	HasBody                         bool

	id, session, frame string
	began              time.Time
}

type networkEvent struct {
	RequestID, LoaderID, FrameID, Type, ErrorText string
	Canceled                                      bool
	Request                                       struct {
		URL, Method string
		Headers     map[string]string
		HasPostData bool
	}
	Response, RedirectResponse *struct {
		Status  int
		Headers map[string]string
	}
}

// networkEvent reports whether the event was of any interest.
func (t *Tab) networkEvent(event *cdp.Event) bool {
	switch event.Method {
	case "Network.requestWillBeSent":
		on(event, func(e networkEvent) { t.requestBegan(event.SessionID, e) })
	case "Network.responseReceived":
		on(event, func(e networkEvent) {
			if r := t.inFlight[e.RequestID]; r != nil && e.Response != nil {
				r.Status, r.ResponseHeaders, r.session = e.Response.Status, formatHeaders(e.Response.Headers), event.SessionID
				if r.Type == "Document" && r.frame == t.main.id {
					t.status = r.Status
				} else if r.Status >= 400 && !strings.HasSuffix(r.URL, "/favicon.ico") {
					t.log(ConsoleMessage{Level: "error", Text: fmt.Sprintf("Failed to load %s: HTTP status %d", clip(r.URL, 200), r.Status)})
				}
				if strings.Contains(r.ResponseHeaders, "text/event-stream") { // it is not meant to finish
					delete(t.inFlight, e.RequestID)
				}
			}
		})
	case "Network.loadingFinished", "Network.loadingFailed":
		on(event, t.requestEnded)
	default:
		return false
	}
	return true
}

func (t *Tab) requestBegan(session string, e networkEvent) {
	// A worker's requests end on a session that we do not follow.
	if strings.HasPrefix(e.Request.URL, "data:") || e.LoaderID == "" {
		return
	}
	if previous := t.inFlight[e.RequestID]; previous != nil && e.RedirectResponse != nil {
		previous.Status, previous.ResponseHeaders = e.RedirectResponse.Status, formatHeaders(e.RedirectResponse.Headers)
	}
	t.action.eventful = t.action.eventful || e.Type == "Fetch" || e.Type == "XHR" || e.Type == "Script"
	t.lastRequest++
	r := &Request{
		Number: t.lastRequest, Method: clip(e.Request.Method, 20), URL: clip(e.Request.URL, maxURL), Type: e.Type, HasBody: e.Request.HasPostData,
		RequestHeaders: formatHeaders(e.Request.Headers), id: e.RequestID, session: session, frame: e.FrameID, began: time.Now(),
	}
	if len(t.requests) == maxRequests && t.inFlight[t.requests[0].id] == t.requests[0] {
		delete(t.inFlight, t.requests[0].id)
	}
	t.requests, t.inFlight[r.id] = keepLast(append(t.requests, r), maxRequests), r
}

// forgetRequests keeps only the requests that led to the main frame's new document.
func (t *Tab) forgetRequests() {
	t.requests = slices.DeleteFunc(t.requests, func(r *Request) bool { return r.id != t.main.loader })
	maps.DeleteFunc(t.inFlight, func(id string, _ *Request) bool { return id != t.main.loader })
	for i, r := range t.requests {
		r.Number = i + 1
	}
	t.lastRequest = len(t.requests)
}

func (t *Tab) requestEnded(e networkEvent) {
	r := t.inFlight[e.RequestID]
	if r == nil {
		return
	}
	delete(t.inFlight, e.RequestID)
	r.Failure = e.ErrorText
	f := t.frames[r.frame]
	navigation := f != nil && r.Type == "Document" && f.loader == r.id
	switch {
	case r.Failure == "":
	case e.Canceled || r.Failure == "net::ERR_ABORTED":
		if navigation {
			f.destination = ""
			if r.Status != 0 && r.Status != 204 && r.Status != 205 {
				t.expectDownload()
			}
		}
	case navigation && f == t.main:
		t.failure = r
	default:
		t.log(ConsoleMessage{Level: "error", Text: t.loadError(r.URL, r.Failure).Error()})
	}
}

func formatHeaders(headers map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value := headers[name]
		for _, sign := range []string{"cookie", "auth", "token", "api-key", "apikey", "secret", "password"} {
			if lower := strings.ToLower(name); strings.Contains(lower, sign) && lower != ":authority" && lower != "www-authenticate" {
				value = "[masked]"
			}
		}
		fmt.Fprintf(&text, "%s: %s\n", name, clip(value, 500))
	}
	return clip(text.String(), maxHeaders)
}

// Requests returns the latest requests of the present page.
func (t *Tab) Requests() []Request {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	requests := make([]Request, len(t.requests))
	for i, r := range t.requests {
		requests[i] = *r
	}
	return requests
}

// Body returns what a request sent, or with response set, what it received. Nothing in it is masked.
func (t *Tab) Body(ctx context.Context, r Request, response bool) ([]byte, error) {
	method := "Network.getRequestPostData"
	if response {
		method = "Network.getResponseBody"
	} else if !r.HasBody {
		return nil, nil
	}
	var reply struct {
		PostData, Body string
		Base64Encoded  bool
	}
	if err := t.await(ctx, t.browser.conn.start(r.session, method, params{"requestId": r.id}), t.browser.limits().Answer, nil, &reply); err != nil {
		return nil, fmt.Errorf("the browser no longer has that body: %w", err)
	}
	if reply.Base64Encoded {
		return base64.StdEncoding.DecodeString(reply.PostData + reply.Body)
	}
	return []byte(reply.PostData + reply.Body), nil
}

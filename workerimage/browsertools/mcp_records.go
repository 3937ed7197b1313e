package browsertools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

var severity = map[string]int{"debug": 0, "log": 1, "info": 1, "warning": 2, "error": 3}

func (r *request) consoleMessages(_ context.Context, a *mcpArguments) (reply, error) {
	var lines []string
	for _, message := range r.tab.Console(a.All) {
		if severity[message.Level] >= severity[cmp.Or(a.Level, "info")] {
			lines = append(lines, fmt.Sprintf("[%s] %s%s", strings.ToUpper(message.Level), message.Text, when(message.Location != "", " @ "+message.Location)))
		}
	}
	return r.orSave(a.Filename, reply{heading: "Console", body: cmp.Or(strings.Join(lines, "\n"), "No messages.")})
}

func (r *request) requestLine(request browser.Request) string {
	outcome := "pending"
	if request.Failure != "" {
		outcome = "failed: " + request.Failure
	} else if request.Status != 0 {
		outcome = fmt.Sprintf("[%d]", request.Status)
	}
	return fmt.Sprintf("%d. [%s] %s => %s", request.Number, request.Method, r.maskTraffic(request.URL), outcome)
}

func (r *request) networkRequests(_ context.Context, a *mcpArguments) (reply, error) {
	filter, err := compilePattern("filter", a.Filter)
	if err != nil {
		return reply{}, err
	}
	var lines []string
	for _, request := range r.tab.Requests() {
		static := slices.Contains([]string{"Image", "Font", "Stylesheet", "Script", "Media", "Manifest"}, request.Type) && request.Failure == "" && request.Status < 400
		if (a.Static || !static && !strings.HasSuffix(request.URL, "/favicon.ico")) && filter.MatchString(r.maskTraffic(request.URL)) {
			lines = append(lines, r.requestLine(request))
		}
	}
	return r.orSave(a.Filename, reply{heading: "Requests", body: cmp.Or(strings.Join(lines, "\n"), "No requests.")})
}

func (r *request) networkRequest(ctx context.Context, a *mcpArguments) (reply, error) {
	requests := r.tab.Requests()
	index := slices.IndexFunc(requests, func(request browser.Request) bool { return request.Number == *a.Index })
	if index < 0 {
		return reply{}, fmt.Errorf("this page has no request %d; see browser_network_requests", *a.Index)
	}
	request := requests[index]
	var text string
	switch a.Part {
	case "":
		text = fmt.Sprintf("%s\n\nRequest headers:\n%s\nResponse headers:\n%s\nFor a body, pass part.", r.requestLine(request), request.RequestHeaders, request.ResponseHeaders)
	case "request-headers":
		text = request.RequestHeaders
	case "response-headers":
		text = request.ResponseHeaders
	default:
		body, err := r.tab.Body(ctx, request, a.Part == "response-body")
		if err != nil {
			return reply{}, err
		}
		if !utf8.Valid(body) && a.Filename == "" {
			return reply{result: fmt.Sprintf("The body is %d bytes of binary data; pass filename to save it.", len(body))}, nil
		}
		if text = string(body); a.Part == "response-body" { // names in a page's source are no passwords
			user, others := r.engine.Passwords()
			return r.orSave(a.Filename, reply{heading: "Request", body: mask(text, nil, append(user, others...))})
		}
	}
	return r.orSave(a.Filename, reply{heading: "Request", body: r.maskTraffic(text)})
}

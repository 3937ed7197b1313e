package browsertools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

// maxImageBytes bounds an image in a reply. A larger one is only saved.
const maxImageBytes = 10 << 20

// optional resolves a target that may be left out.
func (r *request) optional(ctx context.Context, target string, first bool) (*browser.Element, error) {
	if strings.TrimSpace(target) == "" {
		return nil, nil
	}
	return r.tab.Element(ctx, target, first)
}

func indentOf(line string) int { return (len(line) - len(strings.TrimLeft(line, " "))) / 2 }

func (r *request) snapshot(ctx context.Context, a *mcpArguments) (reply, error) {
	if a.Offset < 0 || a.Depth < 0 {
		return reply{}, errors.New("offset and depth cannot be negative")
	}
	root, err := r.optional(ctx, a.Target, false)
	if err != nil {
		return reply{}, err
	}
	snapshot, err := r.tab.Snapshot(ctx, browser.SnapshotOptions{Root: root, Boxes: a.Boxes})
	if err != nil {
		return reply{}, err
	}
	answer := snapshotReply(snapshot, a.Offset)
	if a.Depth > 0 {
		answer.body = strings.Join(slices.DeleteFunc(strings.Split(answer.body, "\n"), func(line string) bool { return indentOf(line) >= a.Depth }), "\n")
	}
	return r.orSave(a.Filename, answer)
}

var slashedPattern = regexp.MustCompile(`(?s)^/(.*)/([gimsu]*)$`)

func compilePattern(name, pattern string) (*regexp.Regexp, error) {
	if match := slashedPattern.FindStringSubmatch(pattern); match != nil && (name == "regex" || match[2] == "i") {
		pattern = when(strings.Contains(match[2], "i"), "(?i)") + match[1]
	}
	if len(pattern) > 2000 {
		return nil, fmt.Errorf("%s is over 2000 characters", name)
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s is not an RE2 pattern: %w", name, err)
	}
	return compiled, nil
}

func (r *request) find(ctx context.Context, a *mcpArguments) (reply, error) {
	var matches func(string) bool
	if hasText := a.Text != nil && strings.TrimSpace(*a.Text) != ""; hasText == (a.Regex != "") {
		return reply{}, errors.New("give either text or regex")
	} else if hasText {
		wanted := strings.ToLower(strings.Join(strings.Fields(*a.Text), " "))
		quoted := jsonText(wanted)
		matches = func(line string) bool {
			line = strings.ToLower(line)
			return strings.Contains(line, wanted) || strings.Contains(line, quoted)
		}
	} else {
		pattern, err := compilePattern("regex", a.Regex)
		if err != nil {
			return reply{}, err
		}
		matches = pattern.MatchString
	}
	snapshot, err := r.tab.Snapshot(ctx, browser.SnapshotOptions{})
	if err != nil {
		return reply{}, err
	}
	// Masked first, or a search could spell a secret out.
	excerpt, count := excerpts(strings.Split(r.mask(snapshot.Text), "\n"), matches)
	if count == 0 && a.Filename == "" {
		return reply{result: "No line of the snapshot matches."}, nil
	}
	return r.orSave(a.Filename, reply{heading: fmt.Sprintf("Matching lines: %d", count), body: excerpt, more: func(int) string {
		return "Narrow the search, or pass filename to save every match."
	}})
}

// excerpts returns the matching lines with their ancestors and near neighbours.
func excerpts(lines []string, matches func(string) bool) (string, int) {
	const around = 3
	keep, count := make([]bool, len(lines)), 0
	var ancestors []int
	for i, line := range lines {
		for len(ancestors) > 0 && indentOf(lines[ancestors[len(ancestors)-1]]) >= indentOf(line) {
			ancestors = ancestors[:len(ancestors)-1]
		}
		if ancestors = append(ancestors, i); !matches(line) {
			continue
		}
		count++
		for _, ancestor := range ancestors {
			keep[ancestor] = true
		}
		// Neighbours come only from the same parent: those of the next row would mislead.
		for j := i - 1; j >= max(0, i-around) && indentOf(lines[j]) >= indentOf(line); j-- {
			keep[j] = true
		}
		for j := i + 1; j <= min(len(lines)-1, i+around) && indentOf(lines[j]) >= indentOf(line); j++ {
			keep[j] = true
		}
	}
	var kept []string
	for i, line := range lines {
		if keep[i] {
			if len(kept) > 0 && !keep[i-1] {
				kept = append(kept, "…")
			}
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n"), count
}

func (r *request) evaluate(ctx context.Context, a *mcpArguments) (reply, error) {
	element, err := r.optional(ctx, a.Target, false)
	if err != nil {
		return reply{}, err
	}
	value, err := r.tab.Evaluate(ctx, a.Function, element)
	if _, dialog := errors.AsType[*browser.Dialog](err); dialog && r.tab.Acting() {
		return reply{result: "The script is paused by a dialog."}, nil
	} else if err != nil {
		return reply{}, err
	}
	text := cmp.Or(string(value), "undefined")
	var indented bytes.Buffer
	if len(value) < 2000 && json.Indent(&indented, value, "", "  ") == nil {
		text = indented.String()
	}
	saved, err := r.orSave(a.Filename, reply{heading: "Result", body: text})
	if err != nil {
		return reply{}, err
	}
	// The result matters more than how the page stands.
	changes, err := r.settle(ctx, "")
	if err != nil {
		r.browser.Note("Afterwards: " + err.Error())
	}
	if len(text) > r.replyChars()/4 && a.Filename == "" {
		return saved, nil
	}
	changes.result = cmp.Or(saved.result, "### Result\n"+text)
	if changes.heading == "Changes" && changes.body == nothingChanged {
		changes.heading = ""
	}
	return changes, nil
}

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

// capture saves a screenshot, and puts it in the reply if inline is set and it fits.
func (r *request) capture(ctx context.Context, shot browser.Screenshot, filename string, inline bool) (string, error) {
	if shot.FullPage && shot.Element != nil {
		return "", errors.New("capture either an element or the full page, not both")
	}
	image, err := r.tab.Screenshot(ctx, shot)
	if err != nil {
		return "", err
	}
	if inline && len(image) > maxImageBytes {
		r.browser.Note("The image is too large to return, so it was only saved. Try type jpeg, or a smaller part.")
	} else if inline {
		r.image = &mcp.ImageContent{Data: image, MIMEType: "image/" + shot.Format}
	}
	return r.workspace.saveBytes(filename, image)
}

func imageFormat(asked, filename string) string {
	byExtension := map[string]string{".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
	return cmp.Or(asked, byExtension[strings.ToLower(filepath.Ext(filename))], "png")
}

func (r *request) takeScreenshot(ctx context.Context, a *mcpArguments) (reply, error) {
	element, err := r.optional(ctx, a.Target, false)
	if err != nil {
		return reply{}, err
	}
	shot := browser.Screenshot{Format: imageFormat(a.Type, a.Filename), FullPage: a.FullPage, Element: element}
	path, err := r.capture(ctx, shot, cmp.Or(a.Filename, r.output("page-"+randomHex(8)+"."+shot.Format)), a.Filename == "")
	return reply{result: "Saved the screenshot to " + path}, err
}

func (r *request) printTo(ctx context.Context, filename string) (string, error) {
	return r.workspace.save(filename, func(file io.Writer) error { return r.tab.PDF(ctx, file) })
}

func (r *request) savePDF(ctx context.Context, a *mcpArguments) (reply, error) {
	path, err := r.printTo(ctx, cmp.Or(a.Filename, r.output("page-"+randomHex(8)+".pdf")))
	return reply{result: "Saved the PDF to " + path}, err
}

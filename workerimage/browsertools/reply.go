package browsertools

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddy-computers/caddy-computers/internal/shorten"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

const (
	maxRemovedLines = 10
	cutNoticeRoom   = 350
	nothingChanged  = "Nothing in the snapshot changed."
)

// reply is a tool's answer in the mcp dialect, before it is masked and bounded.
type reply struct {
	result string // short, and first
	// body is the part that may be long. It is cut at a line, and more then says how to go on from there.
	heading, body string
	offset        int
	more          func(nextLine int) string
	scroll        string
}

// cut bounds text to limit bytes.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const mark = "… [cut]"
	return shorten.Marked(text, max(limit-len(mark), 0), mark)
}

// wrapLong breaks lines that would not fit in a reply, so that paging reaches all of them.
func wrapLong(text string, width int) []string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		for len(line) > width {
			end := width
			for end > width-4 && !utf8.RuneStart(line[end]) {
				end--
			}
			lines, line = append(lines, line[:end]), line[end:]
		}
		lines = append(lines, line)
	}
	return lines
}

func snapshotReply(snapshot *browser.Snapshot, offset int) reply {
	if snapshot == nil {
		return reply{}
	}
	answer := reply{heading: "Snapshot", body: snapshot.Text, offset: offset, scroll: scrollLine(snapshot), more: func(next int) string {
		return fmt.Sprintf("Go on with browser_snapshot offset=%d, search with browser_find, read one part with target, or save the whole with filename.", next)
	}}
	if answer.body == "" {
		answer.body = "(the page shows nothing)"
	}
	return answer
}

func scrollLine(snapshot *browser.Snapshot) string {
	if snapshot.ScrollMax <= 1 {
		return ""
	}
	return fmt.Sprintf("- Scrolled: %d of %d px\n", snapshot.ScrollY, snapshot.ScrollMax)
}

// settle ends an action with a reply that says what it changed.
func (r *request) settle(ctx context.Context, result string) (reply, error) {
	outcome, err := r.tab.Settle(ctx)
	if err != nil {
		return reply{}, err
	}
	answer := snapshotReply(outcome.Snapshot, 0)
	if outcome.Snapshot != nil && !outcome.Fresh {
		answer.heading, answer.body = "Changes", describeChanges(outcome)
		answer.more = func(int) string { return "See the rest with browser_snapshot or browser_find." }
	}
	answer.result = result
	return answer, nil
}

func describeChanges(outcome *browser.Outcome) string {
	lines := slices.Clone(outcome.Added)
	for _, line := range outcome.Removed[:min(len(outcome.Removed), maxRemovedLines)] {
		lines = append(lines, "Gone: "+cut(strings.TrimPrefix(line, "- "), 200))
	}
	if more := len(outcome.Removed) - maxRemovedLines; more > 0 {
		lines = append(lines, fmt.Sprintf("Gone: %d more lines", more))
	}
	if len(lines) == 0 {
		return nothingChanged
	}
	return strings.Join(lines, "\n")
}

// events returns what the agent must know beside the page's content.
func (r *request) events() []string {
	if r.browser == nil {
		return nil
	}
	events := r.browser.TakeNotes()
	if tab := r.browser.Current(); tab != nil {
		if dialog := tab.Info().Dialog; dialog != nil {
			events = append(events, "Now "+dialog.Error()+". "+r.dialogAdvice())
		} else if tab.ChooserOpen() {
			events = append(events, "A file chooser is open. Upload files to it, or none to cancel.")
		}
	}
	return events
}

func (r *request) render(lead string, answer reply) string {
	limit := r.replyChars()
	var head strings.Builder
	if answer.result != "" {
		head.WriteString(answer.result + "\n")
	}
	if r.browser != nil {
		if tab := r.browser.Current(); tab != nil {
			info := tab.Info()
			fmt.Fprintf(&head, "### Page\n- Page URL: %s\n- Page Title: %s\n%s", cut(r.mask(info.URL), limit/16), info.Title, answer.scroll)
		}
	}
	if events := r.events(); len(events) > 0 {
		head.WriteString("### Events\n- " + strings.Join(events, "\n- ") + "\n")
	}
	text := lead + cut(r.mask(head.String()), limit/2)
	if answer.heading == "" {
		return strings.TrimSpace(text)
	}
	text += "### " + answer.heading + "\n"
	body := r.mask(answer.body)
	if answer.offset == 0 && len(text)+len(body) <= limit {
		return text + body
	}
	lines := wrapLong(body, limit/8)
	if answer.offset >= len(lines) {
		return text + fmt.Sprintf("There are only %d lines.", len(lines))
	}
	end := answer.offset + 1
	for room := limit - len(text) - cutNoticeRoom - len(lines[answer.offset]); end < len(lines) && len(lines[end]) < room; end++ {
		room -= len(lines[end]) + 1
	}
	text += strings.Join(lines[answer.offset:end], "\n")
	if end == len(lines) {
		return text
	}
	advice := "Pass filename to save the whole."
	if answer.more != nil {
		advice = answer.more(end)
	}
	return text + fmt.Sprintf("\n[Cut: this reply is truncated to lines %d to %d of %d. %s]", answer.offset+1, end, len(lines), advice)
}

// orSave writes the reply's body to a file instead, if the agent named one.
func (r *request) orSave(filename string, answer reply) (reply, error) {
	if filename == "" {
		return answer, nil
	}
	body := r.mask(answer.body)
	path, err := r.workspace.saveBytes(filename, []byte(body))
	return reply{result: fmt.Sprintf("Saved %d bytes to %s", len(body), path)}, err
}

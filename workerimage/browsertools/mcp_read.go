package browsertools

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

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

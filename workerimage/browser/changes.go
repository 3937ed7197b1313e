package browser

import (
	"slices"
	"strings"
)

// changedLines returns the lines that are new, changed or moved, and those of elements that are gone.
func changedLines(before, after string) (added, removed []string) {
	if before == after {
		return nil, nil
	}
	lines := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	}
	old, now := lines(before), lines(after)
	// Losing the focus is no news.
	plain := func(line string) string { return strings.Replace(line, " [active]", "", 1) }
	same := func(was, is string) bool { return was == is || plain(was) == is }
	for len(old) > 0 && len(now) > 0 && same(old[0], now[0]) {
		old, now = old[1:], now[1:]
	}
	for len(old) > 0 && len(now) > 0 && same(old[len(old)-1], now[len(now)-1]) {
		old, now = old[:len(old)-1], now[:len(now)-1]
	}
	positions := map[string][]int{}
	for i, line := range old {
		positions[plain(line)] = append(positions[plain(line)], i)
	}
	kept := make([]bool, len(old))
	present := map[string]bool{}
	last, reordered := -1, false
	for _, line := range now {
		present[identity(line)] = true
		at := positions[plain(line)]
		if len(at) > 0 {
			positions[plain(line)], kept[at[0]] = at[1:], true
			if refIn(line) != "" {
				reordered, last = reordered || at[0] < last, at[0]
			}
		}
		if len(at) == 0 || !same(old[at[0]], line) {
			added = append(added, line)
		}
	}
	for i, line := range old {
		if id := identity(line); !kept[i] && (id == "" || !present[id]) {
			removed = append(removed, strings.TrimSpace(strings.Replace(plain(line), refIn(line), "", 1)))
		}
	}
	if reordered || len(added)+len(removed) == 0 {
		added = slices.Clone(now)
	}
	return added, removed
}

// identity returns what stays the same while a line changes: its ref, or an option's label.
func identity(line string) string {
	if ref := refIn(line); ref != "" || !strings.HasPrefix(strings.TrimSpace(line), "- option ") {
		return ref
	}
	return strings.Replace(line, " [selected]", "", 1)
}

// refIn returns a line's " [ref=e1]", or "".
func refIn(line string) string {
	start := strings.Index(line, " [ref=")
	if start < 0 {
		return ""
	}
	return line[start : start+strings.IndexByte(line[start:], ']')+1]
}

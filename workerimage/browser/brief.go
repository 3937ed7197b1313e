package browser

import (
	"context"
	"regexp"
	"strings"
)

const maxHeadings, maxControls = 20, 100

// Brief is a page's first headings and visible controls, those of its frames included.
type Brief struct {
	Headings []Heading
	Controls []Control
}

// Heading is an h1, h2 or h3.
type Heading struct {
	Level int    `json:"level"`
	Text  string `json:"text"`
}

// Control is an element to act on. A field that may hold a secret has no Value.
type Control struct {
	Tag         string `json:"tag"`
	Role        string `json:"role,omitempty"`
	Text        string `json:"text,omitempty"`
	Label       string `json:"label,omitempty"`
	ID          string `json:"id,omitempty"`
	Name        string `json:"name,omitempty"`
	Type        string `json:"type,omitempty"`
	Href        string `json:"href,omitempty"`
	Placeholder string `json:"placeholder,omitempty"`
	Value       string `json:"value,omitempty"`
	AriaLabel   string `json:"ariaLabel,omitempty"`
	Checked     *bool  `json:"checked,omitempty"`
	Disabled    bool   `json:"disabled,omitempty"`
	Selector    string `json:"selector"`
}

// eachDocument reads the main document, which must answer, and then its frames, which need not.
func (t *Tab) eachDocument(ctx context.Context, read func(*document) error) error {
	documents, err := t.documents(ctx)
	if err != nil {
		return err
	}
	if err := t.onMain(ctx, read); err != nil {
		return err
	}
	for _, d := range documents[1:] {
		_ = read(d)
	}
	return nil
}

// Brief reads the page.
func (t *Tab) Brief(ctx context.Context) (Brief, error) {
	all := Brief{[]Heading{}, []Control{}}
	err := t.eachDocument(ctx, func(d *document) error {
		var part Brief
		err := d.run(ctx, operation{Op: "brief", Args: params{"headings": maxHeadings - len(all.Headings), "controls": maxControls - len(all.Controls)}}, &part)
		all.Headings, all.Controls = append(all.Headings, part.Headings...), append(all.Controls, part.Controls...)
		return err
	})
	return all, err
}

// Text returns the start of the visible text of the page and of each frame, a line for each.
func (t *Tab) Text(ctx context.Context, limit int) (string, error) {
	var texts []string
	err := t.eachDocument(ctx, func(d *document) error {
		var text string
		err := d.run(ctx, operation{Op: "text", Args: limit}, &text)
		if text != "" {
			texts = append(texts, text)
		}
		return err
	})
	return strings.Join(texts, "\n"), err
}

var (
	headingLine = regexp.MustCompile(`(?m)^ *- heading "([^"\\⋯\n]{2,100})" `)
	textLine    = regexp.MustCompile(`(?m)^ *- (?:text|(?:paragraph|listitem|status|alert|cell|generic)(?: \[[^\]\n]*\])*): ([^⋯\n]{2,100})$`)
	// Times, dates and long numbers differ from run to run.
	fleeting = regexp.MustCompile(`\d[:/-]\d|\d{4}`)
)

// news returns a short text that an action brought into view, or "".
func (o *Outcome) news() string {
	lines := strings.Join(o.Added[:min(len(o.Added), 100)], "\n")
	if o.Fresh {
		lines = o.Snapshot.Text[:strings.LastIndexByte(o.Snapshot.Text[:min(len(o.Snapshot.Text), 4000)], '\n')+1]
		if len(o.Snapshot.Text) <= 4000 {
			lines = o.Snapshot.Text
		}
	}
	for _, pattern := range []*regexp.Regexp{headingLine, textLine} {
		for _, match := range pattern.FindAllStringSubmatch(lines, 5) {
			if !fleeting.MatchString(match[1]) {
				return strings.Clone(match[1])
			}
		}
	}
	return ""
}

// LoadError says why the tab shows an error page, if it does.
func (t *Tab) LoadError() error {
	var failure *Request
	t.browser.locked(func() { failure = t.failure })
	if failure == nil {
		return nil
	}
	return t.loadError(failure.URL, failure.Failure)
}

// Focus gives the element the keyboard.
func (e *Element) Focus(ctx context.Context) error { return e.run(ctx, "focus", nil, nil) }

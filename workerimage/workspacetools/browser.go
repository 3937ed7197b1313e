package workspacetools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/shorten"
	"github.com/caddy-computers/caddy-computers/workerimage/apps"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
	"github.com/caddy-computers/caddy-computers/workerimage/browsertools"
)

const (
	maxTabs          = 8
	shownTextSize    = 2000
	searchedTextSize = 4 << 20
	// navigationGrace lets a navigation begin that a page's timer starts.
	navigationGrace = 200 * time.Millisecond
)

var errNoPage = errors.New("no page is open in this workspace; call browser_navigate first")

// pageState is the data of a browser tool's answer.
type pageState struct {
	Title       string            `json:"title"`
	URL         string            `json:"url"`
	Headings    []browser.Heading `json:"headings"`
	Interactive []browser.Control `json:"interactive"`
	Text        string            `json:"text"`
	// Events are failed requests, console errors, dialogs, downloads and the like.
	Events []string `json:"events,omitempty"`
}

// endpoint returns a URL's host and port, or nothing for a page that is not from the web.
func endpoint(address string) (host string, port int) {
	scheme, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, `/?#\`); end >= 0 {
		rest = rest[:end] // Chromium is more lenient than net/url about what follows
	}
	parsed, err := url.Parse("//" + rest)
	if port = map[string]int{"http": 80, "https": 443}[scheme]; err != nil || port == 0 {
		return "", 0
	}
	if parsed.Port() != "" {
		port, _ = strconv.Atoi(parsed.Port()) // too large a number is no allowed port
	}
	return strings.ToLower(parsed.Hostname()), port
}

// open loads an address in the tab of its origin.
func (r *request) open(ctx context.Context, b *browser.Browser, address string) (err error) {
	host, port := endpoint(address)
	if r.tab, err = b.Tab(ctx); err != nil {
		return err
	}
	tabs := append([]*browser.Tab{r.tab}, b.Tabs()...)
	same := slices.IndexFunc(tabs, func(tab *browser.Tab) bool {
		tabHost, tabPort := endpoint(tab.Info().URL)
		return tabHost == host && tabPort == port
	})
	if inUse, _ := endpoint(r.tab.Info().URL); same >= 0 {
		r.tab = tabs[same]
	} else if inUse != "" && len(tabs) <= maxTabs {
		if r.tab, err = b.NewTab(ctx); err != nil {
			return err
		}
	}
	return r.act(ctx, func() error { return r.tab.Navigate(ctx, address) })
}

// act gives the tab some input and waits for the effects. A popup that it opens, or closes, changes the tab.
func (r *request) act(ctx context.Context, input func() error) error {
	r.tab.AnswerDialogsUnasked(nil)
	if r.Accepted() {
		answer := &browser.DialogAnswer{Accept: true}
		if text := r.PromptText; text != "" {
			answer.PromptText = &text
		}
		r.tab.AnswerDialogsWith(answer)
		defer r.tab.AnswerDialogsWith(nil)
	}
	err := input()
	if err == nil {
		_, err = r.tab.Settle(ctx)
	}
	r.tab.EndAction()
	r.tab = cmp.Or(r.tab.Browser().Current(), r.tab)
	return err
}

// inBrowser runs act in the workspace's browser, and says what else is known if it fails.
func (r *request) inBrowser(ctx context.Context, act func(*browser.Browser) error) error {
	return r.drive(ctx, func(b *browser.Browser) error {
		err := act(b)
		if err == nil || errors.Is(err, browser.ErrYielded) {
			return err
		}
		// The engine's advice is for dialects that have snapshots.
		text := strings.NewReplacer(
			"take a snapshot and use a ref", "browser_inspect lists the selectors", "neither a ref from a snapshot, such as e12, nor", "not",
		).Replace(err.Error())
		return errors.New(strings.Join(slices.Concat([]string{text + "."}, b.TakeNotes(), r.appTroubles(text)), " "))
	})
}

// appTroubles points to the console if an app may be the cause of a failure.
func (r *request) appTroubles(failure string) (sentences []string) {
	for _, app := range r.options.Apps.Status(r.workspace).Apps {
		if app.State != apps.Running && len(app.Ports) > 0 {
			sentences = append(sentences, trouble(app))
		}
	}
	if len(sentences) > 0 || strings.Contains(failure, "could not load") && !strings.Contains(failure, "is blocked") || strings.Contains(failure, "gave up after") {
		sentences = append(sentences, consoleAdvice)
	}
	return sentences
}

// onTab runs act with the open page as r.tab.
func (r *request) onTab(ctx context.Context, act func() error) error {
	if r.options.Browser.Engine().Running(profileOf(r.workspace)) == nil {
		return errNoPage
	}
	return r.inBrowser(ctx, func(b *browser.Browser) error {
		if r.tab = b.Current(); r.tab == nil {
			return errNoPage
		}
		r.tab.AnswerDialogsUnasked(nil)
		if r.tab.Info().Dialog != nil { // a user left it open
			_ = r.tab.AnswerDialog(ctx, browser.DialogAnswer{})
		}
		return act()
	})
}

// onPage is onTab that answers with the page's state.
func (r *request) onPage(ctx context.Context, message string, act func() error) (answer any, err error) {
	err = r.onTab(ctx, func() error {
		err := act()
		if err == nil {
			answer, err = r.readPage(ctx, message)
		}
		return err
	})
	return answer, err
}

func (r *request) readPage(ctx context.Context, message string) (any, error) {
	brief, err := r.tab.Brief(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s But the page cannot be read: %w", message, err)
	}
	text, _ := r.tab.Text(ctx, shownTextSize) // the page may have moved on since
	info := r.tab.Info()
	state := pageState{info.Title, shorten.To(r.mask(info.URL), 2000), brief.Headings, brief.Controls, text, r.tab.Browser().TakeNotes()}
	texts := []*string{&state.Title, &state.Text}
	for i := range state.Headings {
		texts = append(texts, &state.Headings[i].Text)
	}
	for i := range state.Interactive {
		c := &state.Interactive[i]
		texts = append(texts, &c.Role, &c.Text, &c.Label, &c.ID, &c.Name, &c.Type, &c.Href, &c.Placeholder, &c.Value, &c.AriaLabel, &c.Selector)
	}
	for i := range state.Events {
		texts = append(texts, &state.Events[i])
	}
	for _, text := range texts {
		if *text != "" {
			*text = shorten.To(r.mask(*text), 4*shownTextSize)
		}
	}
	return outcome{Succeeded: true, Message: message, Data: state}, nil
}

func (r *request) navigate(ctx context.Context) (answer any, err error) {
	address := strings.TrimSpace(r.URL)
	if strings.HasPrefix(address, "/") {
		status := r.options.Apps.Status(r.workspace)
		first := slices.IndexFunc(status.Apps, func(app apps.App) bool { return app.URL != "" })
		if first < 0 {
			return nil, fmt.Errorf("no web app of the workspace %s is started; call start_workspace", status.ID)
		}
		address = status.Apps[first].URL + address
	}
	if address, err = browser.NormalizeURL(address); err != nil {
		return nil, err
	}
	host, port := endpoint(address)
	if host == "" {
		return nil, errors.New("only http and https URLs can be opened")
	}
	if err := r.mayReach(r.workspace, host, port); err != nil {
		return nil, err
	}
	err = r.inBrowser(ctx, func(b *browser.Browser) error {
		err := r.open(ctx, b, address)
		if err == nil {
			answer, err = r.readPage(ctx, "Opened the page.")
		}
		return err
	})
	return answer, err
}

func (r *request) inspect(ctx context.Context) (any, error) {
	return r.onPage(ctx, "Read the page.", func() error { return nil })
}

// onElement acts on the element of the call's selector, and names it for the audit trail.
func (r *request) onElement(ctx context.Context, message string, input func(*browser.Element) error) (any, error) {
	return r.onPage(ctx, message, func() error {
		element, err := r.tab.Element(ctx, r.Selector, true)
		if err != nil {
			return err
		}
		described, _ := element.Describe(ctx) // the input says what is wrong with it
		r.reply.Role, r.reply.ElementName = described.Role, described.Name
		return r.act(ctx, func() error { return input(element) })
	})
}

func (r *request) click(ctx context.Context) (any, error) {
	return r.onElement(ctx, "Clicked.", func(element *browser.Element) error { return element.Click(ctx, browser.Click{}) })
}

func (r *request) fill(ctx context.Context) (any, error) {
	input, err := browsertools.Input(r.policy.Browser, r.Text)
	if err != nil {
		return nil, err
	}
	return r.onElement(ctx, "Filled the field.", func(element *browser.Element) error { return element.Fill(ctx, input) })
}

func (r *request) press(ctx context.Context) (any, error) {
	return r.onPage(ctx, "Pressed the key.", func() error {
		return r.act(ctx, func() error { return r.tab.Press(ctx, r.Key) })
	})
}

func (r *request) patience() time.Duration {
	return time.Duration(bounded(r.TimeoutMs, 10_000, 0, 120_000)) * time.Millisecond
}

func (r *request) waitForSelector(ctx context.Context) (any, error) {
	return r.onPage(ctx, "The element is there.", func() error {
		return r.tab.WaitFor(ctx, r.patience(), fmt.Sprintf("the element %.200q", r.Selector), func() (bool, error) {
			found, err := r.tab.Locate(ctx, browser.Locator{Selector: r.Selector})
			return found.Count > 0, err
		})
	})
}

// shows adds letter case to the engine's search, which keeps secrets from being spelled out.
func (r *request) shows(ctx context.Context, text string) (bool, error) {
	if found, err := r.tab.HasText(ctx, text); !found {
		return false, err
	}
	shown, err := r.tab.Text(ctx, searchedTextSize)
	return strings.Contains(r.mask(shown), strings.Join(strings.Fields(text), " ")), err
}

func (r *request) waitForText(ctx context.Context) (any, error) {
	if strings.TrimSpace(r.Text) == "" {
		return nil, errors.New("text is empty")
	}
	return r.onPage(ctx, "The text shows.", func() error {
		return r.tab.WaitFor(ctx, r.patience(), fmt.Sprintf("the text %.200q", r.Text), func() (bool, error) {
			return r.shows(ctx, r.Text)
		})
	})
}

func (r *request) waitForNavigation(ctx context.Context) (any, error) {
	return r.onPage(ctx, "The page has loaded.", func() error {
		if err := browser.Sleep(ctx, navigationGrace); err != nil {
			return err
		}
		err := r.tab.WaitFor(ctx, r.patience(), "the page to load", func() (bool, error) { return r.tab.Loaded(), nil })
		return cmp.Or(err, r.tab.LoadError())
	})
}

package browsertools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddy-computers/caddy-computers/internal/catalog"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

const maxHTMLBytes = 16 << 20

// controlArguments are the parameters of browser_control.
type controlArguments struct {
	Action, Profile, Target, TargetID, TargetURL string
	SnapshotFormat, Selector, Mode               string
	Ref, Element, InputRef                       string
	Type, Level, Filename                        string
	PromptText                                   *string
	Interactive, Accept                          *bool
	Limit, Depth, MaxChars, TimeoutMs            *int
	Offset                                       int
	Compact, FullPage, SaveOnly                  bool
	Paths                                        []string
	Request                                      *actRequest
}

// fields is the JSON object that browser_control answers with.
type fields = map[string]any

var notInProfileName = regexp.MustCompile(`[^A-Za-z0-9._+-]+`)

func (r *request) control(ctx context.Context, a *controlArguments, notice string) (string, error) {
	if target := strings.ToLower(strings.TrimSpace(a.Target)); target != "" && target != "host" && target != "sandbox" {
		return "", fmt.Errorf("target %q is not offered: the browser runs on this computer, so leave target out", cut(a.Target, 100))
	}
	profile := cmp.Or(notInProfileName.ReplaceAllString(strings.TrimSpace(a.Profile), "_"), controlProfile)
	if strings.HasPrefix(profile, ".") || len(profile) > 100 {
		return "", errors.New("a profile's name has at most 100 characters and does not start with a dot")
	}
	if a.Filename != "" {
		if _, err := r.workspace.destination(a.Filename); err != nil {
			return "", err
		}
	}
	answer := fields{"action": a.Action, "status": "ok", "profile": profile}
	if err := r.controlBrowser(ctx, a, profile, answer); err != nil {
		return "", err
	}
	if r.tab != nil {
		answer["targetId"] = r.tab.ID()
	}
	if events := r.events(); len(events) > 0 {
		answer["events"] = events
	}
	return r.encodeAnswer(a, answer, notice)
}

// controlBrowser runs the actions that need no tab.
func (r *request) controlBrowser(ctx context.Context, a *controlArguments, profile string, answer fields) error {
	switch a.Action {
	case "help", "actions":
		actions, kinds := catalog.BrowserVerbs(r.policy.DisabledGroups)
		var usages []string
		for _, kind := range kinds {
			usages = append(usages, kind.Name+" ("+kind.Usage+")")
		}
		var table []fields
		for _, action := range actions {
			table = append(table, fields{"action": action.Name, "description": action.Usage})
		}
		answer["actions"], answer["actKinds"], answer["actionTable"] = verbNames(actions), verbNames(kinds), table
		answer["actRequestDescription"] = "request.kind is one of: " + strings.Join(usages, "; ")
		return nil
	case "profiles":
		running := []string{}
		for _, b := range r.engine.Browsers() {
			running = append(running, b.Profile())
		}
		names := append(r.engine.Profiles(), controlProfile)
		slices.Sort(names)
		answer["profiles"], answer["running_profiles"], answer["selected_profile"] = slices.Compact(names), running, profile
		return nil
	case "stop":
		r.engine.Close(ctx, profile)
		answer["running"] = false
		return nil
	case "status":
		if r.browser = r.engine.Running(profile); r.browser == nil {
			answer["running"], answer["tabs"] = false, []fields{}
			return nil
		}
	case "navigate", "open":
		if a.Action == "open" && (a.TargetURL != "") == (len(a.Paths) > 0) {
			return errors.New("open takes either targetUrl or paths")
		}
		if a.TargetURL == "" && a.Action == "navigate" {
			return errors.New("targetUrl is required to navigate")
		}
		if _, err := browser.NormalizeURL(cmp.Or(a.TargetURL, "about:blank")); err != nil {
			return err
		}
	}
	if err := r.launch(ctx, profile); err != nil {
		return err
	}
	if a.Action != "status" && a.Action != "start" && a.Action != "tabs" {
		return r.controlTab(ctx, a, answer)
	}
	tabs := []fields{}
	for _, info := range r.browser.List(ctx) {
		tab := fields{"targetId": info.ID, "title": info.Title, "url": info.URL, "active": info.Current}
		if info.Unresponsive || info.Crashed {
			tab["unresponsive"] = true
		}
		if tabs = append(tabs, tab); info.Current {
			answer["activeTargetId"] = info.ID
		}
	}
	answer["running"], answer["tabs"], answer["tabCount"] = true, tabs, len(tabs)
	return nil
}

func verbNames(verbs []catalog.BrowserVerb) (names []string) {
	for _, verb := range verbs {
		names = append(names, verb.Name)
	}
	return names
}

func (r *request) chooseTab(ctx context.Context, id string) (err error) {
	if id = strings.ToLower(strings.TrimSpace(id)); id == "" {
		r.tab, err = r.browser.Tab(ctx)
		return err
	}
	for _, tab := range r.browser.Tabs() {
		if tab.ID() == id {
			r.tab = tab
			return nil
		}
	}
	return fmt.Errorf("there is no tab with targetId %q; the tabs action lists them", cut(id, 100))
}

func (r *request) controlTab(ctx context.Context, a *controlArguments, answer fields) (err error) {
	if a.Action == "open" {
		return r.open(ctx, a, answer)
	}
	if a.Action == "act" && a.Request == nil {
		return errors.New("request is required to act")
	} else if a.Action == "act" {
		a.TargetID = cmp.Or(a.Request.TargetID, a.TargetID)
	} else if a.Action == "focus" && a.TargetID == "" {
		return errors.New("targetId is required to focus")
	}
	if err := r.chooseTab(ctx, a.TargetID); err != nil {
		return err
	}
	r.tab.AnswerDialogsUnasked(nil)
	switch a.Action {
	case "close":
		return r.tab.Close(ctx)
	case "focus":
		r.browser.List(ctx) // refreshes the title
		r.addPage(answer)
		return r.tab.Select(ctx)
	case "navigate":
		if err := r.tab.Navigate(ctx, a.TargetURL); err != nil {
			return err
		}
	case "snapshot":
		return r.controlSnapshot(ctx, a, answer)
	case "screenshot":
		selector := cmp.Or(a.Ref, a.Element)
		shot := browser.Screenshot{Format: imageFormat(a.Type, a.Filename), FullPage: a.FullPage && selector == ""}
		if shot.Element, err = r.optional(ctx, selector, true); err != nil {
			return err
		}
		answer["type"], answer["fullPage"], answer["selector"] = shot.Format, shot.FullPage, orNull(selector)
		answer["path"], err = r.capture(ctx, shot, cmp.Or(a.Filename, r.output(randomHex(16)+"."+shot.Format)), !a.SaveOnly)
		return err
	case "pdf":
		answer["path"], err = r.printTo(ctx, cmp.Or(a.Filename, r.output(randomHex(16)+".pdf")))
		return err
	case "console":
		r.controlConsole(a, answer)
		return nil
	case "dialog":
		reply := browser.DialogAnswer{Accept: a.Accept != nil && *a.Accept, PromptText: a.PromptText}
		armed := r.tab.Info().Dialog == nil // one that a user left open is answered now
		answer["accept"], answer["promptText"], answer["timeoutMs"], answer["armed"] = reply.Accept, a.PromptText, a.TimeoutMs, armed
		if armed {
			r.tab.AnswerDialogsUnasked(&reply)
			return nil
		}
		err = r.tab.AnswerDialog(ctx, reply)
	case "upload":
		selector := cmp.Or(a.InputRef, a.Ref, a.Element)
		if len(a.Paths) == 0 && !r.tab.ChooserOpen() {
			return errors.New("paths is required to upload")
		}
		answer["paths"], answer["selector"] = a.Paths, orNull(selector)
		err = r.upload(ctx, selector, a.Paths, true)
	case "act":
		if answer["kind"] = a.Request.Kind; a.Request.Kind == "close" {
			return r.tab.Close(ctx)
		}
		err = r.act(ctx, a.Request, answer)
	}
	if err != nil {
		return err
	}
	return r.addChanges(ctx, answer)
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (r *request) open(ctx context.Context, a *controlArguments, answer fields) (err error) {
	var html []byte
	if len(a.Paths) > 0 {
		if html, err = r.readHTML(a.Paths); err != nil {
			return err
		}
		answer["path"] = a.Paths[0]
	}
	if r.tab, err = r.browser.NewTab(ctx); err != nil {
		return err
	}
	r.tab.AnswerDialogsUnasked(nil)
	if a.TargetURL != "" {
		err = r.tab.Navigate(ctx, a.TargetURL)
	} else {
		err = r.tab.SetContent(ctx, string(html))
	}
	if err != nil {
		return fmt.Errorf("%w. The new tab %s stays open and active", err, r.tab.ID())
	}
	return r.addChanges(ctx, answer)
}

func (r *request) readHTML(paths []string) ([]byte, error) {
	if len(paths) != 1 {
		return nil, errors.New("open takes exactly one HTML file in paths")
	}
	files, release, err := r.workspace.open(paths)
	defer release()
	if err != nil {
		return nil, err
	}
	html, err := io.ReadAll(io.LimitReader(files[0].Content, maxHTMLBytes+1))
	if err == nil && (len(html) > maxHTMLBytes || !utf8.Valid(html)) {
		err = fmt.Errorf("%s must be UTF-8 text of at most %d MiB", paths[0], maxHTMLBytes>>20)
	}
	return bytes.TrimPrefix(html, []byte("\ufeff")), err
}

func (r *request) controlConsole(a *controlArguments, answer fields) {
	tabs := []*browser.Tab{r.tab}
	if a.TargetID == "" {
		tabs = r.browser.Tabs()
	}
	level := strings.ToLower(strings.TrimSpace(a.Level))
	entries := []fields{}
	for _, tab := range tabs {
		for _, message := range tab.Console(true) {
			if level == "" || level == message.Level || level == "warn" && message.Level == "warning" {
				entries = append(entries, fields{"level": message.Level, "text": message.Text, "location": message.Location})
			}
		}
	}
	answer["level"], answer["entries"] = orNull(a.Level), entries[max(0, len(entries)-200):]
}

func (r *request) addPage(answer fields) {
	info := r.tab.Info()
	answer["title"], answer["url"] = info.Title, info.URL
}

// addChanges ends an action, and adds the new page's outline or its changed lines.
func (r *request) addChanges(ctx context.Context, answer fields) error {
	const maxChangeChars = 6000
	outcome, err := r.tab.Settle(ctx)
	if err != nil {
		return err
	}
	r.addPage(answer)
	if outcome.Snapshot == nil {
		return nil
	}
	changes := outcome.Snapshot.Text
	if !outcome.Fresh {
		changes = describeChanges(outcome)
	}
	if changes = r.mask(changes); len(changes) > maxChangeChars {
		changes = cut(changes, maxChangeChars) + " The snapshot action shows the rest."
	}
	answer["changes"] = changes
	return nil
}

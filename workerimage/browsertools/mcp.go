package browsertools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

// mcpArguments holds the parameters of every tool. The catalog says which a tool takes.
type mcpArguments struct {
	Target, StartTarget, EndTarget                            string
	URL, Action, Filename, Key, Function, Regex, Filter       string
	Level, Part, Type, Button                                 string
	Text, TextGone, PromptText                                *string
	ColorScheme, ReducedMotion, ForcedColors, Contrast, Media string
	Accept, Boxes, All, Static, FullPage                      bool
	DoubleClick, Submit, Slowly                               bool
	Index                                                     *int
	Depth, Offset, ClickCount                                 int
	Time                                                      *float64
	Width, Height, X, Y, Delay, DeltaX, DeltaY                float64
	StartX, StartY, EndX, EndY                                float64
	Modifiers, Values, Paths                                  []string
	Fields                                                    []struct{ Target, Name, Value string }
	Data                                                      map[string]string
}

type mcpTool func(*request, context.Context, *mcpArguments) (reply, error)

var mcpTools = map[string]mcpTool{
	"browser_navigate":      (*request).navigate,
	"browser_close":         (*request).closeBrowser,
	"browser_tabs":          inTab((*request).tabs),
	"browser_wait_for":      inTab((*request).waitFor),
	"browser_fill_form":     inTab((*request).fillForm),
	"browser_file_upload":   inTab((*request).fileUpload),
	"browser_mouse_wheel":   inTab((*request).wheel),
	"browser_handle_dialog": inTab((*request).handleDialog),

	"browser_snapshot":         inTab((*request).snapshot),
	"browser_find":             inTab((*request).find),
	"browser_evaluate":         inTab((*request).evaluate),
	"browser_console_messages": inTab((*request).consoleMessages),
	"browser_network_requests": inTab((*request).networkRequests),
	"browser_network_request":  inTab((*request).networkRequest),
	"browser_take_screenshot":  inTab((*request).takeScreenshot),
	"browser_pdf_save":         inTab((*request).savePDF),

	"browser_navigate_back": onTab(func(ctx context.Context, t *browser.Tab, _ *mcpArguments) error { return t.Back(ctx) }),
	"browser_press_key":     onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error { return press(ctx, t, a.Key) }),
	"browser_resize": onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error {
		return t.Resize(ctx, int(a.Width), int(a.Height))
	}),
	"browser_emulate_media": onTab(emulateMedia),
	"browser_mouse_move_xy": onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error {
		return t.MoveMouse(ctx, browser.Point{X: a.X, Y: a.Y})
	}),
	"browser_mouse_click_xy": onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error {
		if a.ClickCount < 0 || a.ClickCount > 10 || a.Delay < 0 || a.Delay > 5000 {
			return errors.New("clickCount must be at most 10, and delay at most 5000")
		}
		return t.ClickAt(ctx, browser.Point{X: a.X, Y: a.Y}, browser.Click{Button: a.Button, Count: a.ClickCount, Hold: time.Duration(a.Delay) * time.Millisecond})
	}),
	"browser_mouse_drag_xy": onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error {
		return t.DragBetween(ctx, browser.Point{X: a.StartX, Y: a.StartY}, browser.Point{X: a.EndX, Y: a.EndY})
	}),
	"browser_mouse_down": onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error {
		return t.SetButton(ctx, a.Button, true)
	}),
	"browser_mouse_up": onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error {
		return t.SetButton(ctx, a.Button, false)
	}),

	"browser_click": onElement(func(_ *request, ctx context.Context, e *browser.Element, a *mcpArguments) error {
		return e.Click(ctx, clickOf(a.Button, a.DoubleClick, a.Modifiers))
	}),
	"browser_hover": onElement(func(_ *request, ctx context.Context, e *browser.Element, _ *mcpArguments) error { return e.Hover(ctx) }),
	"browser_type": onElement(func(r *request, ctx context.Context, e *browser.Element, a *mcpArguments) error {
		return r.typeInto(ctx, e, *a.Text, browser.Input{Keystrokes: a.Slowly}, a.Submit)
	}),
	"browser_select_option": onElement(func(_ *request, ctx context.Context, e *browser.Element, a *mcpArguments) error {
		return e.Select(ctx, a.Values)
	}),
	"browser_drag": onElement(func(r *request, ctx context.Context, e *browser.Element, a *mcpArguments) error {
		end, err := r.tab.Element(ctx, a.EndTarget, false)
		if err != nil {
			return err
		}
		return e.DragTo(ctx, end)
	}),
	"browser_drop": onElement(func(r *request, ctx context.Context, e *browser.Element, a *mcpArguments) error {
		if len(a.Paths)+len(a.Data) == 0 {
			return errors.New("give paths or data to drop")
		}
		files, release, err := r.workspace.open(a.Paths)
		defer release()
		if err != nil {
			return err
		}
		return e.Drop(ctx, files, a.Data)
	}),
}

// inTab gives a tool the current tab.
func inTab(tool mcpTool) mcpTool {
	return func(r *request, ctx context.Context, a *mcpArguments) (_ reply, err error) {
		if a.Filename != "" { // refused before anything is done
			if _, err := r.workspace.destination(a.Filename); err != nil {
				return reply{}, err
			}
		}
		if err := r.launch(ctx, mcpProfile); err != nil {
			return reply{}, err
		}
		if r.tab, err = r.browser.Tab(ctx); err != nil {
			return reply{}, err
		}
		return tool(r, ctx, a)
	}
}

// onTab makes a tool of an action on the current tab.
func onTab(act func(context.Context, *browser.Tab, *mcpArguments) error) mcpTool {
	return inTab(func(r *request, ctx context.Context, a *mcpArguments) (reply, error) {
		if err := act(ctx, r.tab, a); err != nil {
			return reply{}, err
		}
		return r.settle(ctx, "")
	})
}

// onElement makes a tool of an action on its target.
func onElement(act func(*request, context.Context, *browser.Element, *mcpArguments) error) mcpTool {
	return inTab(func(r *request, ctx context.Context, a *mcpArguments) (reply, error) {
		element, err := r.tab.Element(ctx, cmp.Or(a.Target, a.StartTarget), false)
		if err == nil {
			err = act(r, ctx, element, a)
		}
		if err != nil {
			return reply{}, err
		}
		return r.settle(ctx, "")
	})
}

func clickOf(button string, double bool, modifiers []string) browser.Click {
	click := browser.Click{Button: button, Modifiers: modifiers}
	if double {
		click.Count = 2
	}
	return click
}

func press(ctx context.Context, t *browser.Tab, key string) error {
	if secretReference.MatchString(key) {
		return errors.New("a secret can only be typed into a field")
	}
	return t.Press(ctx, key)
}

func (r *request) typeInto(ctx context.Context, e *browser.Element, text string, manner browser.Input, submit bool) error {
	input, err := Input(r.policy, text)
	if err != nil {
		return err
	}
	input.Keystrokes, input.Delay = manner.Keystrokes, manner.Delay
	if err := e.Fill(ctx, input); err != nil || !submit {
		return err
	}
	return e.Submit(ctx)
}

func fieldError(index int, name string, err error) error {
	return fmt.Errorf("field %d (%s): %w. Fields before it were filled; later ones were not", index+1, cut(name, 100), err)
}

func (r *request) fillForm(ctx context.Context, a *mcpArguments) (reply, error) {
	for i, field := range a.Fields {
		element, err := r.tab.Element(ctx, field.Target, false)
		if err == nil {
			err = r.typeInto(ctx, element, field.Value, browser.Input{}, false)
		}
		if err != nil {
			return reply{}, fieldError(i, cmp.Or(field.Name, field.Target), err)
		}
	}
	return r.settle(ctx, "")
}

func (r *request) navigate(ctx context.Context, a *mcpArguments) (reply, error) {
	if _, err := browser.NormalizeURL(a.URL); err != nil {
		return reply{}, err
	}
	return onTab(func(ctx context.Context, t *browser.Tab, a *mcpArguments) error { return t.Navigate(ctx, a.URL) })(r, ctx, a)
}

func (r *request) closeBrowser(ctx context.Context, _ *mcpArguments) (reply, error) {
	r.engine.Close(ctx, mcpProfile)
	return reply{result: "The browser is closed."}, nil
}

func (r *request) handleDialog(ctx context.Context, a *mcpArguments) (reply, error) {
	if err := r.tab.AnswerDialog(ctx, browser.DialogAnswer{Accept: a.Accept, PromptText: a.PromptText}); err != nil {
		return reply{}, err
	}
	return r.settle(ctx, "")
}

func (r *request) tabs(ctx context.Context, a *mcpArguments) (answer reply, err error) {
	if tabs := r.browser.Tabs(); a.Index != nil && (a.Action == "select" || a.Action == "close") {
		if *a.Index < 0 || *a.Index >= len(tabs) {
			return reply{}, fmt.Errorf("there is no tab %d; the indexes run from 0 to %d", *a.Index, len(tabs)-1)
		}
		r.tab = tabs[*a.Index]
	} else if a.Action == "select" {
		return reply{}, errors.New("index is required to select a tab")
	}
	switch a.Action {
	case "new":
		if _, err := browser.NormalizeURL(cmp.Or(a.URL, "about:blank")); err != nil {
			return reply{}, err
		}
		if r.tab, err = r.browser.NewTab(ctx); err == nil && a.URL != "" {
			if err = r.tab.Navigate(ctx, a.URL); err == nil {
				answer, err = r.settle(ctx, "")
			}
		}
	case "select":
		if err = r.tab.Select(ctx); err == nil {
			snapshot, unreadable := r.tab.Snapshot(ctx, browser.SnapshotOptions{})
			if answer = snapshotReply(snapshot, 0); unreadable != nil && r.tab.Info().Dialog == nil {
				r.browser.Note("The page cannot be read: " + unreadable.Error())
			}
		}
	case "close":
		if err = r.tab.Close(ctx); r.tab.Info().Dialog != nil {
			err = nil // the reply's events tell of it
		}
	}
	if err != nil {
		return reply{}, err
	}
	answer.result = "### Open tabs"
	for i, info := range r.browser.List(ctx) {
		answer.result += fmt.Sprintf("\n- %d:%s [%s](%s)%s%s", i, when(info.Current, " (current)"), cut(r.mask(info.Title), 80), cut(r.mask(info.URL), 200),
			when(info.Crashed, " (crashed)"), when(info.Unresponsive, " (unresponsive)"))
		if info.Dialog != nil {
			answer.result += " (" + cut(r.mask(info.Dialog.Error()), 200) + ")"
		}
	}
	return answer, nil
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (r *request) waitFor(ctx context.Context, a *mcpArguments) (reply, error) {
	var text, gone string
	var limit time.Duration
	if a.Text != nil {
		text = *a.Text
	}
	if a.TextGone != nil {
		gone = *a.TextGone
	}
	if a.Time != nil {
		limit = time.Duration(*a.Time * float64(time.Second))
	} else if text == "" && gone == "" {
		return reply{}, errors.New("give time, text or textGone")
	}
	if err := r.wait(ctx, limit, text, gone); err != nil {
		return reply{}, err
	}
	return r.settle(ctx, "")
}

// wait sleeps for limit, or if text or gone is given, waits up to limit for the one to show and the other to go.
func (r *request) wait(ctx context.Context, limit time.Duration, text, gone string) error {
	if limit < 0 || limit > maxWait {
		return fmt.Errorf("a wait lasts from 0 to %.0f s; wait again for longer", maxWait.Seconds())
	}
	if text == "" && gone == "" {
		return browser.Sleep(ctx, limit)
	}
	what := strings.TrimSuffix(when(text != "", fmt.Sprintf("%q to show and ", cut(text, 200)))+when(gone != "", fmt.Sprintf("%q to go", cut(gone, 200))), " and ")
	return r.tab.WaitFor(ctx, cmp.Or(limit, 30*time.Second), what, func() (bool, error) {
		if gone != "" {
			if there, err := r.tab.HasText(ctx, gone); there || err != nil {
				return false, err
			}
		}
		if text == "" {
			return true, nil
		}
		return r.tab.HasText(ctx, text)
	})
}

func emulateMedia(ctx context.Context, t *browser.Tab, a *mcpArguments) error {
	changes := map[string]string{}
	for name, value := range map[string]string{
		"prefers-color-scheme": a.ColorScheme, "prefers-reduced-motion": a.ReducedMotion, "forced-colors": a.ForcedColors, "prefers-contrast": a.Contrast, "media": a.Media,
	} {
		if value != "" {
			changes[name] = when(value != "default", value)
		}
	}
	return t.EmulateMedia(ctx, changes)
}

func (r *request) wheel(ctx context.Context, a *mcpArguments) (reply, error) {
	moved, err := r.tab.Wheel(ctx, a.DeltaX, a.DeltaY)
	if err != nil {
		return reply{}, err
	}
	return r.settle(ctx, when(!moved, "Nothing moved: what is under the pointer does not scroll, or is already at its end."))
}

func (r *request) fileUpload(ctx context.Context, a *mcpArguments) (reply, error) {
	if err := r.upload(ctx, a.Target, a.Paths, false); err != nil {
		return reply{}, err
	}
	return r.settle(ctx, "")
}

// upload gives files to the target, or without one to the open chooser.
func (r *request) upload(ctx context.Context, target string, paths []string, first bool) error {
	files, release, err := r.workspace.open(paths)
	defer release()
	if err != nil {
		return err
	}
	if target == "" {
		return r.tab.Upload(ctx, files)
	}
	element, err := r.tab.Element(ctx, target, first)
	if err != nil {
		return err
	}
	return element.Upload(ctx, files)
}

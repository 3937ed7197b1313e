package browsertools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

const slowKeyDelay = 75 * time.Millisecond

// actRequest is the request of browser_control's act action.
type actRequest struct {
	Kind, TargetID, Ref, StartRef, EndRef string
	Button, Key, TextGone, Fn             string
	Text                                  *string
	DoubleClick, Submit, Slowly           bool
	Modifiers, Values                     []string
	Fields                                []struct{ Ref, Selector, Value string }
	Width, Height                         int
	TimeMs                                *int
}

func (r *request) act(ctx context.Context, a *actRequest, answer fields) error {
	missing := func(name string) error { return fmt.Errorf("request.%s is required to %s", name, a.Kind) }
	switch a.Kind {
	case "press":
		if answer["key"] = a.Key; a.Key == "" {
			return missing("key")
		}
		return press(ctx, r.tab, a.Key)
	case "resize":
		answer["width"], answer["height"] = a.Width, a.Height
		return r.tab.Resize(ctx, a.Width, a.Height)
	case "wait":
		var text string
		var limit time.Duration
		if a.Text != nil {
			text = *a.Text
		}
		if a.TimeMs != nil {
			limit = time.Duration(*a.TimeMs) * time.Millisecond
		} else if text == "" && a.TextGone == "" {
			limit = 500 * time.Millisecond
		}
		return r.wait(ctx, limit, text, a.TextGone)
	case "fill":
		return r.actFill(ctx, a, answer)
	case "evaluate":
		if a.Fn == "" {
			return missing("fn")
		}
		element, err := r.optional(ctx, a.Ref, true)
		if err == nil {
			answer["result"], err = r.tab.Evaluate(ctx, a.Fn, element)
		}
		return err
	case "drag":
		if a.StartRef == "" || a.EndRef == "" {
			return missing("startRef, with endRef,")
		}
		a.Ref = a.StartRef
	}
	if a.Ref == "" {
		return missing("ref")
	}
	element, err := r.tab.Element(ctx, a.Ref, true)
	if err != nil {
		return err
	}
	switch a.Kind {
	case "click":
		return element.Click(ctx, clickOf(a.Button, a.DoubleClick, a.Modifiers))
	case "hover":
		return element.Hover(ctx)
	case "select":
		if answer["values"] = a.Values; a.Values == nil {
			return missing("values")
		}
		return element.Select(ctx, a.Values)
	case "drag":
		end, err := r.tab.Element(ctx, a.EndRef, true)
		if err != nil {
			return err
		}
		return element.DragTo(ctx, end)
	}
	if a.Text == nil {
		return missing("text")
	}
	manner := browser.Input{Keystrokes: a.Slowly}
	if a.Slowly {
		manner.Delay = slowKeyDelay
	}
	answer["text"] = r.echo(ctx, element, *a.Text)
	return r.typeInto(ctx, element, *a.Text, manner, a.Submit)
}

// echo returns typed text as an answer may repeat it.
func (r *request) echo(ctx context.Context, element *browser.Element, text string) string {
	if description, err := element.Describe(ctx); (err != nil || description.Concealed) && !secretReference.MatchString(text) {
		return maskedPassword
	}
	return text
}

func (r *request) actFill(ctx context.Context, a *actRequest, answer fields) error {
	if len(a.Fields) == 0 {
		return errors.New("request.fields is required to fill")
	}
	var filled []fields
	for i, field := range a.Fields {
		target := cmp.Or(field.Ref, field.Selector)
		if target == "" {
			return fieldError(i, "unnamed", errors.New("ref or selector is required"))
		}
		element, err := r.tab.Element(ctx, target, true)
		if err == nil {
			filled = append(filled, fields{"selector": target, "value": r.echo(ctx, element, field.Value)})
			err = r.typeInto(ctx, element, field.Value, browser.Input{}, false)
		}
		if err != nil {
			return fieldError(i, target, err)
		}
	}
	answer["fields"] = filled
	return nil
}

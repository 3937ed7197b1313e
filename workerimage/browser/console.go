package browser

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const maxConsole = 200 // messages that a tab remembers

// ConsoleMessage is a console call or an uncaught error.
type ConsoleMessage struct {
	Level    string `json:"level"` // error, warning, info, log or debug
	Text     string `json:"text"`
	Location string `json:"location"`

	load int
}

type consoleEvent struct {
	Type       string
	Args       []remoteObject
	StackTrace struct {
		CallFrames []struct {
			URL        string
			LineNumber int
		}
	}
	ExceptionDetails *exceptionDetails
}

func (o remoteObject) String() string {
	var text string
	switch {
	case o.Type == "string" && json.Unmarshal(o.Value, &text) == nil:
		return text
	case o.Value != nil:
		return string(o.Value)
	case o.Preview != nil && (o.Preview.Subtype == "" || o.Preview.Subtype == "array"):
		var parts []string
		for _, property := range o.Preview.Properties {
			parts = append(parts, property.Name+": "+property.Value)
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case o.Type == "undefined":
		return o.Type
	}
	return o.Description
}

func (t *Tab) logged(e consoleEvent) {
	message := ConsoleMessage{Level: "log"}
	var parts []string
	for _, argument := range e.Args {
		parts = append(parts, argument.String())
	}
	switch e.Type {
	case "error", "warning", "info", "debug":
		message.Level = e.Type
	case "assert":
		message.Level = "error"
	}
	if frames := e.StackTrace.CallFrames; len(frames) > 0 {
		message.Location = fmt.Sprintf("%s:%d", clip(frames[0].URL, 300), frames[0].LineNumber+1)
	}
	if details := e.ExceptionDetails; details != nil {
		message.Level, parts = "error", []string{"Uncaught", details.Error()}
		message.Location = fmt.Sprintf("%s:%d", clip(details.URL, 300), details.LineNumber+1)
	}
	message.Text = strings.Join(parts, " ")
	t.log(message)
}

func (t *Tab) log(message ConsoleMessage) {
	message.Text, message.load = clip(message.Text, 2000), t.loads
	t.console = keepLast(append(t.console, message), maxConsole)
	if message.Level == "error" && len(t.newErrors) < 5 {
		line, _, _ := strings.Cut(message.Text, "\n")
		t.newErrors = append(t.newErrors, line)
	}
}

// Console returns the latest messages of the present page, or with all, of the tab's earlier pages too.
func (t *Tab) Console(all bool) []ConsoleMessage {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	t.newErrors = nil
	return slices.DeleteFunc(slices.Clone(t.console), func(m ConsoleMessage) bool { return !all && m.load != t.loads })
}

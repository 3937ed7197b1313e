package catalog

import (
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// BrowserVerb is an action of browser_control, or a kind of its act action.
type BrowserVerb struct {
	Name  string `json:"name"`
	Usage string `json:"usage"`
	group string
}

var browserActions = []BrowserVerb{
	{"status", "whether the browser runs, and its tabs", ""},
	{"start", "start the profile's browser", ""},
	{"stop", "close the profile's browser", ""},
	{"profiles", "list profiles", ""},
	{"tabs", "list tabs", ""},
	{"open", "new tab at targetUrl, or showing the one HTML file in paths", ""},
	{"focus", "make targetId the active tab", ""},
	{"close", "close the tab", ""},
	{"navigate", "load targetUrl in the tab", ""},
	{"snapshot", "read the page and get refs (snapshotFormat, selector, interactive, limit, depth, maxChars, offset, mode, compact)", ""},
	{"screenshot", "capture the viewport, fullPage or a ref (type, saveOnly)", ""},
	{"pdf", "print the page to a file", contract.GroupPDF},
	{"console", "read console messages (level)", ""},
	{"upload", "give paths to the file input or button inputRef, or to the open chooser", ""},
	{"dialog", "set the answer to the tab's next dialog (accept, promptText); other dialogs are dismissed", ""},
	{"act", "do what request says", ""},
	{"help", "describe the actions", ""},
	{"actions", "the same as help", ""},
}

var browserActKinds = []BrowserVerb{
	{"click", "ref, doubleClick, button, modifiers", ""},
	{"type", "ref, text, submit, slowly; replaces the value, and {{secret:NAME}} types a secret", ""},
	{"press", "key, such as Enter or Control+A", ""},
	{"hover", "ref", ""},
	{"drag", "startRef, endRef", ""},
	{"select", "ref, values", ""},
	{"fill", "fields", ""},
	{"resize", "width, height", ""},
	{"wait", "timeMs, text or textGone", ""},
	{"evaluate", "fn, and optionally ref", contract.GroupEvaluate},
	{"close", "the tab", ""},
}

// BrowserVerbs returns browser_control's actions and act kinds, less the disabled groups.
func BrowserVerbs(disabledGroups []string) (actions, kinds []BrowserVerb) {
	disabled := func(v BrowserVerb) bool { return slices.Contains(disabledGroups, v.group) }
	return slices.DeleteFunc(slices.Clone(browserActions), disabled), slices.DeleteFunc(slices.Clone(browserActKinds), disabled)
}

func browserVerbChoice(verbs []BrowserVerb) browserSchema {
	var names, usages []string
	for _, verb := range verbs {
		names, usages = append(names, verb.Name), append(usages, verb.Name+": "+verb.Usage)
	}
	return browserChoice(strings.Join(usages, ". "), names...)
}

func browserControlTool(disabledGroups []string) *mcp.Tool {
	type p = browserSchema
	var (
		text    = func(description string) p { return browserValue("string", description) }
		flag    = func(description string) p { return browserValue("boolean", description) }
		integer = func(description string) p { return browserValue("integer", description) }
		ref     = text("Ref from a snapshot (e12) or a CSS selector")
	)
	actions, kinds := BrowserVerbs(disabledGroups)
	request := browserObject(p{
		"kind": browserVerbChoice(kinds), "targetId": text(""), "ref": ref, "doubleClick": flag(""), "button": browserChoice("", "left", "right", "middle"),
		"modifiers": browserList("", text("")), "text": text(""), "submit": flag("Press Enter afterwards"), "slowly": flag("Key by key"), "key": text(""),
		"startRef": ref, "endRef": ref, "values": browserList("Labels or values", text("")),
		"fields": browserList("", browserObject(p{"ref": ref, "selector": text(""), "type": text("No effect"), "value": text("")}, "value")),
		"width":  integer(""), "height": integer(""), "timeMs": integer("Default 500, at most 60000"), "textGone": text(""), "fn": text("A JavaScript function"),
	}, "kind")
	return &mcp.Tool{
		Name: "browser_control",
		Description: "Drive this computer's browser, which the user can watch and take over. Take a snapshot to get refs, then act on them. " +
			"Each answer is JSON and says what changed on the page. Downloads and captures are saved in the workspace.",
		InputSchema: browserObject(p{
			"action": browserVerbChoice(actions), "request": request,
			"profile": text("A separate set of cookies and tabs; default mindroom"), "targetId": text("A tab; default the active one"), "targetUrl": text("An http(s) URL"),
			"snapshotFormat": browserChoice("Default ai", "ai", "aria"), "selector": text("Read only this part"), "interactive": flag("Only controls; default true"),
			"limit": integer("Elements; default 200"), "offset": integer("Elements to skip, to go on after a cut"), "depth": integer("Default 12"),
			"maxChars": integer("Default 12000"), "mode": text("efficient: no default maxChars"), "compact": flag(""),
			"fullPage": flag(""), "ref": ref, "element": ref, "inputRef": ref, "type": browserChoice("", "png", "jpeg", "webp"), "saveOnly": flag("Leave the image out of the answer"),
			"level": text("Only this level"), "paths": browserList("Workspace files", text("")), "accept": flag(""), "promptText": text(""),
			"filename":  text("Workspace file to save the whole result in"),
			"timeoutMs": integer("No effect"), "refs": text("No effect"), "frame": text("No effect"), "labels": flag("No effect"), "target": text("Only host"),
		}, "action"),
	}
}

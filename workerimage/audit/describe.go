package audit

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// Call is a tool call that has ended.
type Call struct {
	contract.ToolCall
	Result   *mcp.CallToolResult
	Duration time.Duration
	Place    Place
	// Role and ElementName are those of the element that was acted on, if known.
	Role, ElementName string
	// Mask removes known secrets.
	Mask func(string) string
}

// arguments are the only ones that are read: a tool that is added later records
// its name, and none of what it is given.
type arguments struct {
	URL, TargetURL        string
	Target, Selector, Ref string
	Key, Action, Kind     string
	Command, Path         string
	Application, FlowID   string
	Request               *arguments
}

// phrase says what was done, and what could not be. An object follows either.
type phrase struct{ done, attempt, object string }

var phrases = map[string]phrase{
	"navigate":        {"Opened", "open", "a page"},
	"navigate_back":   {"Went back", "go back", ""},
	"click":           {"Clicked", "click", "on the page"},
	"mouse_click_xy":  {"Clicked", "click", "on the page"},
	"type":            {"Typed into", "type into", "a field"},
	"fill_form":       {"Filled in a form", "fill in a form", ""},
	"select_option":   {"Chose an option", "choose an option", ""},
	"press":           {"Pressed", "press", "a key"},
	"hover":           {"Pointed at an element", "point at an element", ""},
	"drag":            {"Dragged an element", "drag an element", ""},
	"mouse_wheel":     {"Scrolled", "scroll", ""},
	"snapshot":        {"Read the page", "read the page", ""},
	"screenshot":      {"Took a screenshot", "take a screenshot", ""},
	"wait":            {"Waited for the page", "wait for the page", ""},
	"evaluate":        {"Ran a script in the page", "run a script in the page", ""},
	"upload":          {"Uploaded files", "upload files", ""},
	"pdf":             {"Saved a PDF", "save a PDF", ""},
	"dialog":          {"Answered a dialog", "answer a dialog", ""},
	"tabs":            {"Used the tabs", "use the tabs", ""},
	"desktop_click":   {"Clicked in", "click in", "an app"},
	"desktop_fill":    {"Typed in", "type in", "an app"},
	"desktop_inspect": {"Looked at", "look at", "an app"},

	"shell__run_command":     {"Ran", "run", "a command"},
	"filesystem__write_file": {"Wrote", "write", "a file"},
	"filesystem__edit_file":  {"Edited", "edit", "a file"},
	"filesystem__read_file":  {"Read", "read", "a file"},
	"computer_show":          {"Showed the computer", "show the computer", ""},
	"computer_request_help":  {"Asked for help", "ask for help", ""},
	"start_workspace":        {"Started the apps", "start the apps", ""},
	"stop_workspace":         {"Stopped the apps", "stop the apps", ""},
	"get_workspace_console":  {"Read the apps' console", "read the apps' console", ""},
	"save_validation_flow":   {"Saved a flow", "save a flow", ""},
	"record_validation_flow": {"Saved a flow", "save a flow", ""},
	"play_validation_flow":   {"Played a flow, which passed", "get a flow to pass", ""},
}

var sameVerbs = map[string]string{
	"open": "navigate", "fill": "type", "press_key": "press", "desktop_press": "press", "select": "select_option",
	"inspect": "snapshot", "find": "snapshot", "take_screenshot": "screenshot", "desktop_screenshot": "screenshot",
	"wait_for": "wait", "wait_for_text": "wait", "wait_for_selector": "wait", "wait_for_navigation": "wait",
	"file_upload": "upload", "pdf_save": "pdf", "handle_dialog": "dialog",
}

var (
	// A key that types a character is typed text.
	namedKey    = regexp.MustCompile(`(?i)^((control|ctrl|controlormeta|meta|alt|shift)\+){0,4}(enter|return|tab|escape|backspace|delete|home|end|page_?(up|down)|(arrow)?(up|down|left|right)|f\d\d?)$|^(control|ctrl|controlormeta|meta)\+[a-z]$`)
	programName = regexp.MustCompile(`^\s*([\w./+-]{1,80})(\s|;|$)`)
	exitCode    = regexp.MustCompile(`^\{\s*"exitCode":\s*(\d+)`)
	strayAt     = regexp.MustCompile(`^[^=]*[^/=]@`)
	// comparedText is what a selector compares with, which may be what was typed.
	comparedText = regexp.MustCompile(`(?s)([="']).*`)
)

func kindOf(call contract.ToolCall) string {
	namespace, _, inToolbox := strings.Cut(call.Name, "__")
	prefix, _, _ := strings.Cut(call.Name, "_")
	switch {
	case inToolbox && (namespace == "shell" || namespace == "filesystem"):
		return namespace
	case inToolbox:
		return "tool"
	case call.Route == contract.RouteOrchestration:
		return "workspace"
	case strings.Contains(call.Name, "_validation_flow"):
		return "validation"
	case prefix == "browser" || prefix == "desktop" || prefix == "computer" || prefix == "audit":
		return prefix
	}
	return "tool"
}

// Describe returns a call's event, and its screenshot if it took one. Neither
// typed text nor the result's text, which may repeat it, gets into the event.
func Describe(call Call) (Event, []byte) {
	e := Event{Kind: kindOf(call.ToolCall), Source: SourceAgent, Action: oneLine(call.Name, 128), Outcome: Success, Place: call.Place}
	e.Details = map[string]string{"route": oneLine(call.Route, 64), "durationMs": strconv.FormatInt(call.Duration.Milliseconds(), 10)}
	detail := func(name, value string) string {
		if value != "" {
			e.Details[name] = oneLine(call.Mask(value), maxDetailBytes)
		}
		return e.Details[name]
	}
	var text string
	var picture []byte
	for _, content := range call.Result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			text = cmp.Or(text, content.Text)
		case *mcp.ImageContent:
			if e.Kind == "browser" || e.Kind == "desktop" || e.Kind == "validation" || e.Kind == "computer" {
				picture = content.Data
			}
		}
	}
	var a arguments
	_ = json.Unmarshal(call.Arguments, &a) // an argument of the wrong type is left out

	verb, object := call.Name, ""
	switch e.Kind {
	case "browser":
		if verb = strings.TrimPrefix(verb, "browser_"); verb == "control" {
			if verb = strings.ToLower(a.Action); a.Request != nil && verb == "act" {
				a, verb = *a.Request, strings.ToLower(a.Request.Kind)
			}
		}
		verb = cmp.Or(sameVerbs[verb], verb)
		address := detail("url", withoutSecrets(cmp.Or(a.URL, a.TargetURL)))
		detail("target", comparedText.ReplaceAllString(cmp.Or(a.Target, a.Selector, a.Ref), "$1…"))
		if verb == "navigate" {
			object = strings.TrimPrefix(strings.TrimPrefix(address, "http://"), "https://")
		} else if (verb == "click" || verb == "type") && call.Role+call.ElementName != "" {
			object = "the " + strings.NewReplacer("generic", "element", "textbox", "field").Replace(cmp.Or(detail("role", call.Role), "element"))
			if name := detail("name", call.ElementName); name != "" {
				object += ` "` + oneLine(name, 80) + `"`
			}
		}
	case "desktop":
		if app := detail("application", a.Application); phrases[verb].object != "" {
			object = app
		}
		verb = cmp.Or(sameVerbs[verb], verb)
	case "validation":
		detail("flowId", a.FlowID)
	case "filesystem":
		object = detail("path", a.Path)
	case "shell":
		if match := programName.FindStringSubmatch(a.Command); match != nil {
			object = detail("program", path.Base(match[1]))
		}
		if match := exitCode.FindStringSubmatch(text[:min(len(text), 64)]); match != nil {
			e.Details["exitCode"] = match[1]
		}
	}
	if verb == "press" && namedKey.MatchString(a.Key) {
		object = detail("key", a.Key)
	}

	said, known := phrases[verb]
	if !known {
		said, object = phrase{"Used", "use", e.Action}, ""
	}
	if e.Summary = said.done; call.Result.IsError {
		e.Outcome, e.Summary = Failure, "Could not "+said.attempt
	}
	e.Summary = strings.TrimSpace(e.Summary + " " + oneLine(cmp.Or(object, said.object), 160))
	if call.Result.IsError && e.Kind != "shell" && e.Kind != "tool" && strings.Contains(text[:min(len(text), 1000)], "under user control") {
		e.Details["reason"] = "under user control"
		e.Summary += ": the computer was under user control"
	}
	return e, picture
}

// withoutSecrets keeps a URL's scheme, host and path.
func withoutSecrets(address string) string {
	address = strings.TrimSpace(address)
	if end := strings.IndexAny(address+"?", "?#;"); strings.HasPrefix(address, "/") && !strings.HasPrefix(address, "//") {
		return address[:end]
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return ""
	}
	// A password that begins with digits and has a / ? or # in it passes for a port and a path.
	if parsed.User == nil && parsed.Port() != "" && strayAt.MatchString(address) {
		return ""
	}
	location, _, _ := strings.Cut(parsed.EscapedPath(), ";")
	return parsed.Scheme + "://" + parsed.Host + location
}

// DescribeUser returns the event of a take, a release or a stop.
func DescribeUser(action string) Event {
	return Event{Kind: "control", Source: SourceUser, Action: action, Outcome: Success, Summary: map[string]string{
		contract.ActionTake: "Took control", contract.ActionRelease: "Handed control back", contract.ActionStop: "Stopped the computer",
	}[action]}
}

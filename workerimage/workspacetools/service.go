// Package workspacetools serves Agent-Up's tools: those that run a workspace's
// apps, those that drive and validate them, and those that read the audit trail.
package workspacetools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/catalog"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/toolbox"
	"github.com/caddy-computers/caddy-computers/workerimage/apps"
	"github.com/caddy-computers/caddy-computers/workerimage/audit"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
	"github.com/caddy-computers/caddy-computers/workerimage/browsertools"
	"github.com/caddy-computers/caddy-computers/workerimage/flows"
	"github.com/caddy-computers/caddy-computers/workerimage/internal/jsonfile"
	"github.com/caddy-computers/caddy-computers/workerimage/relay"
)

const (
	callLimit        = 3 * time.Minute
	replayLimit      = 15 * time.Minute
	maxArgumentBytes = 2 << 20
)

// Options are the parts of the worker that the tools use.
type Options struct {
	Files   toolbox.Filesystem
	Apps    *apps.Manager
	Trail   *audit.Trail
	Browser *browsertools.Service
	// Shell, if set, runs a line as the agent's shell would, and returns its output if it succeeds.
	Shell func(ctx context.Context, dir, line string) (stdout string)
	// Dial applies the agent's egress rules.
	Dial relay.DialFunc
	// Policy returns the policy of the moment.
	Policy func() *contract.Policy
	// Turn runs an action under the control lease, or says why it cannot.
	Turn    func(ctx context.Context, action func(yield <-chan struct{})) error
	Watched func() bool
}

// Service runs the tools. It is safe for concurrent use.
type Service struct {
	options Options
	flows   *flows.Store
	// browsers are by workspace id. The turn guards them.
	browsers map[string]*fencedBrowser
}

// New returns a service that has started nothing.
func New(options Options) *Service {
	return &Service{options: options, flows: &flows.Store{Files: options.Files}, browsers: map[string]*fencedBrowser{}}
}

// arguments are those of all the tools.
type arguments struct {
	WorkspaceID, ID, WorktreePath, WorkdirID       string
	TimeoutMs, LineLimit, AuditLimit, Limit, Count *int

	URL, Selector, Text, Key               string
	Application, FlowID, Name, Description string
	Generation, X, Y, Button               int
	flow                                   json.RawMessage
	flows.Dialogs

	RepositoryPath, Branch, Commit, Kind, Source, Outcome, From, To string
	EventID, ArtifactID                                             string
	Compact, IncludeImage                                           *bool
}

// bounded returns an optional number within its range.
func bounded(given *int, fallback, least, most int) int {
	if given == nil {
		return fallback
	}
	return min(max(*given, least), most)
}

// request is a call in progress.
type request struct {
	*Service
	arguments
	policy    *contract.Policy
	workspace apps.Workspace
	reply     Reply

	yield   <-chan struct{} // nil outside the turn
	tab     *browser.Tab
	remarks []string
}

type tool struct {
	run func(*request, context.Context) (any, error)
	// global tools are about no one workspace.
	global bool
	// turn is how long the tool may hold the control lease. Zero means that it needs none.
	turn time.Duration
}

var tools = map[string]tool{
	"start_workspace":       {run: (*request).start},
	"stop_workspace":        {run: (*request).stop},
	"get_workspace_status":  {run: (*request).status},
	"get_workspace_console": {run: (*request).console},
	"list_workspaces":       {run: (*request).list, global: true},

	"browser_navigate":            {run: (*request).navigate, turn: callLimit},
	"browser_inspect":             {run: (*request).inspect, turn: callLimit},
	"browser_click":               {run: (*request).click, turn: callLimit},
	"browser_fill":                {run: (*request).fill, turn: callLimit},
	"browser_press":               {run: (*request).press, turn: callLimit},
	"browser_wait_for_selector":   {run: (*request).waitForSelector, turn: callLimit},
	"browser_wait_for_text":       {run: (*request).waitForText, turn: callLimit},
	"browser_wait_for_navigation": {run: (*request).waitForNavigation, turn: callLimit},
	"browser_screenshot":          {run: (*request).screenshot, turn: callLimit},

	"desktop_inspect":    {run: (*request).desktopInspect, turn: callLimit},
	"desktop_screenshot": {run: (*request).desktopScreenshot, turn: callLimit},
	"desktop_click":      {run: (*request).desktopClick, turn: callLimit},
	"desktop_fill":       {run: (*request).desktopFill, turn: callLimit},
	"desktop_press":      {run: (*request).desktopPress, turn: callLimit},

	"save_validation_flow":   {run: (*request).saveFlow},
	"record_validation_flow": {run: (*request).recordFlow},
	"list_validation_flows":  {run: (*request).listFlows},
	"play_validation_flow":   {run: (*request).playFlow, turn: replayLimit},
	"export_validation_flow": {run: (*request).exportFlow},
	"delete_validation_flow": {run: (*request).deleteFlow},

	"audit_query":         {run: (*request).auditQuery, global: true},
	"audit_timeline":      {run: (*request).auditTimeline, global: true},
	"audit_get_event":     {run: (*request).auditEvent, global: true},
	"audit_load_artifact": {run: (*request).auditArtifact, global: true},
}

// outcome is the usual answer.
type outcome struct {
	Succeeded bool   `json:"succeeded"`
	Message   string `json:"message"`
	Data      any    `json:"data,omitempty"`
}

// Reply is a tool's answer, which may still lack the ids that the audit trail gives.
type Reply struct {
	// Place is the workspace that the call concerned, if any.
	Place audit.Place
	// Role and ElementName are those of the element that it acted on, if any.
	Role, ElementName string

	body    any
	failed  bool
	image   *mcp.ImageContent
	picture *picture // part of body
}

// Recorded gives a screenshot's answer the ids of its event and artifact, and reports whether Result has changed.
func (r Reply) Recorded(event audit.Event) bool {
	if r.picture == nil {
		return false
	}
	if r.picture.EventID = event.ID; len(event.ArtifactIDs) > 0 {
		r.picture.ArtifactID = event.ArtifactIDs[0]
	}
	return true
}

// Call runs a tool.
func (s *Service) Call(ctx context.Context, policy *contract.Policy, call contract.ToolCall) Reply {
	r := &request{Service: s, policy: policy}
	body, err := r.run(ctx, call)
	if err != nil {
		r.reply.failed, body = true, outcome{Message: r.mask(err.Error())}
	}
	r.reply.body = body
	return r.reply
}

func (r *request) run(ctx context.Context, call contract.ToolCall) (body any, err error) {
	offered := catalog.Find(catalog.Tools(call.Route, r.policy), call.Name)
	tool, known := tools[call.Name]
	if offered == nil || !known {
		return nil, fmt.Errorf("this agent has no tool %.100q on %s: it is unknown, or turned off", call.Name, call.Route)
	}
	if err = r.decode(offered, call.Arguments); err == nil && !tool.global {
		if r.workspace, err = r.options.Apps.Find(cmp.Or(r.WorkspaceID, r.ID), r.WorktreePath); err == nil {
			r.reply.Place = r.placeOf(r.workspace)
			dirty := r.askDirty(ctx, r.reply.Place)
			defer func() { r.reply.Place.Dirty = <-dirty }()
		}
	}
	run := func() {
		if err == nil {
			body, err = tool.run(r, ctx)
		}
	}
	if tool.turn == 0 {
		run()
		return body, err
	}
	// That a user has control matters more than any fault of the call.
	refusal := r.options.Turn(ctx, func(yield <-chan struct{}) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(browser.WithYield(ctx, yield), tool.turn, fmt.Errorf("the call took over %v", tool.turn))
		defer cancel()
		r.yield = yield
		run()
	})
	if refusal != nil {
		return nil, fmt.Errorf("not done: %w", refusal)
	}
	return body, err
}

func (r *request) decode(tool *mcp.Tool, raw json.RawMessage) error {
	if len(raw) > maxArgumentBytes {
		return fmt.Errorf("the arguments are over %d MiB", maxArgumentBytes>>20)
	}
	if tool.Name != "save_validation_flow" {
		return browsertools.DecodeArguments(tool, raw, &r.arguments)
	}
	// A flow is read as its file is, so that one that was listed can be saved again.
	var given struct {
		WorkspaceID string
		Flow        json.RawMessage
	}
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return errors.New("the arguments must be an object with flow, and workspaceId as text")
	}
	r.WorkspaceID, r.flow = given.WorkspaceID, given.Flow
	return nil
}

func (r *request) mask(text string) string { return r.options.Browser.Mask(r.policy.Browser, text) }

// Result returns the answer for the model.
func (r Reply) Result() *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: r.failed, Content: []mcp.Content{&mcp.TextContent{Text: jsonfile.Encode(r.body)}}}
	if r.image != nil {
		result.Content = append(result.Content, r.image)
	}
	return result
}

// Package workspacetools serves Agent-Up's tools: those that run a workspace's
// apps, those that drive and validate them, and those that read the audit trail.
package workspacetools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/catalog"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/toolbox"
	"github.com/caddy-computers/caddy-computers/workerimage/apps"
	"github.com/caddy-computers/caddy-computers/workerimage/audit"
	"github.com/caddy-computers/caddy-computers/workerimage/browsertools"
)

// Options are the parts of the worker that the tools use.
type Options struct {
	Files   toolbox.Filesystem
	Apps    *apps.Manager
	Trail   *audit.Trail
	Browser *browsertools.Service
}

// Service runs the tools. It is safe for concurrent use.
type Service struct {
	options Options
}

// New returns a service that has started nothing.
func New(options Options) *Service { return &Service{options: options} }

// arguments are those of all the tools.
type arguments struct {
	WorkspaceID, ID, WorktreePath, WorkdirID string
	TimeoutMs, LineLimit, AuditLimit, Limit  *int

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
}

type tool struct {
	run func(*request, context.Context) (any, error)
	// global tools are about no one workspace.
	global bool
}

var tools = map[string]tool{
	"start_workspace":       {run: (*request).start},
	"stop_workspace":        {run: (*request).stop},
	"get_workspace_status":  {run: (*request).status},
	"get_workspace_console": {run: (*request).console},
	"list_workspaces":       {run: (*request).list, global: true},

	"audit_query":         {run: (*request).auditQuery, global: true},
	"audit_timeline":      {run: (*request).auditTimeline, global: true},
	"audit_get_event":     {run: (*request).auditEvent, global: true},
	"audit_load_artifact": {run: (*request).auditArtifact, global: true},
}

// outcome is the usual answer.
type outcome struct {
	Succeeded bool   `json:"succeeded"`
	Message   string `json:"message"`
	// Error repeats a failure's message, where save_validation_flow's callers look for it.
	Error string `json:"error,omitempty"`
	Data  any    `json:"data,omitempty"`
}

// Reply is a tool's answer, which may still lack the ids that the audit trail gives.
type Reply struct {
	// Place is the workspace that the call concerned, if any.
	Place audit.Place

	body   any
	failed bool
	image  *mcp.ImageContent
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
	offered := catalog.Tools(call.Route, r.policy)
	index := slices.IndexFunc(offered, func(t *mcp.Tool) bool { return t.Name == call.Name })
	tool, known := tools[call.Name]
	if index < 0 || !known {
		return nil, fmt.Errorf("this agent has no tool %.100q on %s: it is unknown, or turned off", call.Name, call.Route)
	}
	if len(call.Arguments) > 0 {
		if err := json.Unmarshal(call.Arguments, &r.arguments); err != nil {
			return nil, err
		}
	}
	if !tool.global {
		if r.workspace, err = r.options.Apps.Find(cmp.Or(r.WorkspaceID, r.ID), r.WorktreePath); err != nil {
			return nil, err
		}
		r.reply.Place = r.placeOf(r.workspace)
	}
	return tool.run(r, ctx)
}

func (r *request) mask(text string) string { return r.options.Browser.Mask(r.policy.Browser, text) }

// Result returns the answer for the model.
func (r Reply) Result() *mcp.CallToolResult {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r.body) // plain data always encodes
	result := &mcp.CallToolResult{IsError: r.failed, Content: []mcp.Content{&mcp.TextContent{Text: strings.TrimSuffix(text.String(), "\n")}}}
	if r.image != nil {
		result.Content = append(result.Content, r.image)
	}
	return result
}

package workspacetools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/caddy-computers/caddy-computers/workerimage/apps"
	"github.com/caddy-computers/caddy-computers/workerimage/flows"
)

type savedFlow struct {
	Succeeded bool        `json:"succeeded"`
	Message   string      `json:"message"`
	Flow      *flows.Flow `json:"flow,omitempty"`
	Error     string      `json:"error,omitempty"`
}

func anyApp(apps.App) bool { return true }

// saved answers a save in the shape that Agent-Up's callers read.
func (r *request) saved(flow flows.Flow, remark string, err error) (any, error) {
	if err != nil {
		r.reply.failed = true
		return savedFlow{Message: "The flow was not saved.", Error: r.mask(err.Error())}, nil
	}
	return savedFlow{Succeeded: true, Message: strings.TrimSpace("Saved the flow. " + remark), Flow: &flow}, nil
}

func (r *request) saveFlow(context.Context) (any, error) {
	flow, err := r.readFlow()
	var declared []apps.App
	if err == nil {
		declared, err = r.options.Apps.Declared(r.workspace)
	}
	var app apps.App
	if err == nil {
		app, err = pickApp(declared, flow.Application, anyApp)
	}
	if flow.Application = app.Name; err == nil {
		flow, err = r.flows.Save(r.workspace.Folder, flow, app.GUI)
	}
	return r.saved(flow, "", err)
}

func (r *request) readFlow() (flows.Flow, error) {
	var quoted string // models often send an object as text
	switch {
	case len(r.flow) == 0 || string(r.flow) == "null":
		return flows.Flow{}, errors.New("flow is required")
	case json.Unmarshal(r.flow, &quoted) == nil:
		return flows.Parse([]byte(quoted))
	}
	return flows.Parse(r.flow)
}

func (r *request) listFlows(context.Context) (any, error) {
	return r.flows.List(r.workspace.Folder, strings.TrimSpace(r.Application))
}

func (r *request) exportFlow(context.Context) (any, error) {
	flow, err := r.flows.Get(r.workspace.Folder, r.FlowID)
	if flow == nil {
		return nil, err
	}
	name, content, err := flows.Export(flow)
	return struct {
		FileName string `json:"fileName"`
		Content  string `json:"content"`
	}{name, content}, err
}

func (r *request) deleteFlow(context.Context) (any, error) {
	return r.flows.Delete(r.workspace.Folder, r.FlowID)
}

func (r *request) playFlow(ctx context.Context) (any, error) {
	flow, err := r.flows.Get(r.workspace.Folder, r.FlowID)
	if err != nil {
		return nil, err
	}
	if flow == nil {
		return nil, fmt.Errorf("there is no flow %.100q; list_validation_flows gives the ids", r.FlowID)
	}
	app, err := pickApp(r.options.Apps.Status(r.workspace).Apps, flow.Application, anyApp)
	if err == nil {
		err = flow.Suits(app.GUI)
	}
	if err != nil {
		return nil, err
	}
	if app.GUI {
		r.Application = app.Name
		return r.replay(ctx, flow, desktopStage{r})
	}
	return r.replayInBrowser(ctx, flow, app)
}

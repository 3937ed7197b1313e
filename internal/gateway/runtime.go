package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

const (
	toolboxPath = "/api/computers/toolbox"
	// toolboxTimeout covers a cold start and a slow server's first answer.
	toolboxTimeout = 3 * time.Minute
)

var errToolboxAPIOff = &refusal{http.StatusForbidden, "access", "The toolbox API is off for this agent. Add toolbox_api to its block."}

// runtimeRoutes are for an agent's runtime, beside MCP and with the same credentials.
func (g *Gateway) runtimeRoutes() routes {
	return routes{
		toolboxPath:                          {http.MethodGet: g.changeToolbox("")},
		toolboxPath + "/{namespace}":         {http.MethodPut: g.changeToolbox(contract.ToolboxAdd), http.MethodDelete: g.changeToolbox(contract.ToolboxRemove)},
		toolboxPath + "/{namespace}/restart": {http.MethodPost: g.changeToolbox(contract.ToolboxRestart)},
		toolboxPath + "/{namespace}/stop":    {http.MethodPost: g.changeToolbox(contract.ToolboxStop)},
		"/api/computers/files/{path...}": {
			http.MethodGet: g.withCaller(func(w http.ResponseWriter, r *request, c *caller) error {
				return g.download(w, r, c.computer, c.stillAllowed)
			}),
			http.MethodPut: g.withCaller(func(w http.ResponseWriter, r *request, c *caller) error {
				return g.upload(w, r, c.computer, c.stillAllowed)
			}),
		},
	}
}

func (g *Gateway) changeToolbox(action string) handler {
	return g.withCaller(func(w http.ResponseWriter, r *request, c *caller) error {
		if !r.settings.Agent(c.Agent).ToolboxAPI {
			return errToolboxAPIOff
		}
		change := contract.ToolboxChange{Action: action, Namespace: r.PathValue("namespace")}
		if action == contract.ToolboxAdd {
			malformed := badRequest("Send a JSON object with command, args, env and cwd, or with url and headers; and optionally deferred.")
			if err := readJSON(w, r, &change.Server, malformed); err != nil {
				return err
			}
		}
		ctx, stop := g.guard(r.Context(), r.settings, c.stillAllowed)
		defer stop()
		ctx, cancel := context.WithTimeout(ctx, toolboxTimeout)
		defer cancel()
		health, err := ask(ctx, g, c.computer, contract.ChangeToolbox, change)
		if err != nil {
			return err
		}
		return writeJSON(w, health)
	})
}

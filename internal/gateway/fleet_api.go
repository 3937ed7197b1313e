package gateway

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
)

// fleetRoutes let an app's backend manage its users' computers.
func (g *Gateway) fleetRoutes() routes {
	change := func(action func(context.Context, Selection) ([]backends.Identity, error)) handler {
		return withFleetKey(func(ctx context.Context, selection Selection) (any, error) {
			if selection.User == "" {
				return nil, badRequest("Name the user in the query: ?user=…")
			}
			done, err := action(ctx, selection)
			if errors.Is(err, ErrNoComputer) {
				err = nil // so that a request can be repeated
			}
			return done, err
		})
	}
	return routes{
		"/api/computers/fleet": {
			http.MethodGet:    withFleetKey(func(ctx context.Context, selection Selection) (any, error) { return g.List(ctx, selection) }),
			http.MethodDelete: change(g.Delete),
		},
		"/api/computers/fleet/stop": {http.MethodPost: change(g.Stop)},
	}
}

func withFleetKey(action func(context.Context, Selection) (any, error)) handler {
	return func(w http.ResponseWriter, r *request) error {
		if !sameSecret(r.settings.FleetKey, r.bearer()) {
			return errBadCredential
		}
		// A misspelt or empty parameter must not widen a delete.
		query, err := url.ParseQuery(r.URL.RawQuery)
		for name, values := range query {
			if (name != "user" && name != "agent") || len(values) != 1 || values[0] == "" {
				err = errNoSuchRoute
			}
		}
		if err != nil || (query.Has("user") && authz.CheckUser(query.Get("user")) != nil) {
			return badRequest("The query takes user (a user id, URL-encoded) and agent, each at most once and not empty.")
		}
		computers, err := action(r.Context(), Selection{User: query.Get("user"), Agent: query.Get("agent")})
		if err != nil {
			return err
		}
		return writeJSON(w, map[string]any{"computers": computers})
	}
}

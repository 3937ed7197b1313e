package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddy-computers/caddy-computers/authz"
)

var (
	errForgedRequest = &refusal{http.StatusForbidden, "origin", "The web server's sign-in counts only on this gateway's own pages. From another origin, send a token."}
	errNoAgents      = &refusal{http.StatusForbidden, "access", "Access denied: no agent's policy includes this user."}
	errOtherAgent    = &refusal{http.StatusForbidden, "access", "Access denied: this credential is for another agent."}
	errBadSignInBody = badRequest(`Send no body, or a JSON object such as {"agent": "researcher"}.`)
)

func (g *Gateway) signInRoutes() routes {
	return routes{
		panelPath + "api/sessions": {http.MethodPost: g.createPanelSession},
		panelPath + "api/me":       {http.MethodGet: g.describeViewer},
	}
}

// identifyViewer returns whom a request's credential is for, and until when it can open sessions.
func identifyViewer(r *request) (who authz.Claims, usableUntil time.Time, err error) {
	if token := r.bearer(); token != "" {
		if who, err = r.settings.Keys.Verify(authz.ForLink, token); err == nil {
			return who, who.Expires, nil
		}
		return r.settings.Sources.VerifyViewer(r.Context(), token, r.settings.agentOfAudience)
	}
	if r.settings.WebServerSource == "" || r.client.User == "" {
		return who, usableUntil, errBadCredential
	}
	// A browser attaches such a sign-in to any page's request.
	if !r.sameOrigin() {
		return who, usableUntil, errForgedRequest
	}
	who.User, err = authz.SourceUser(r.settings.WebServerSource, r.client.User)
	return who, time.Now().Add(sessionLifetime), err
}

// sameOrigin reports whether no other origin's page can have caused the request.
func (r *request) sameOrigin() bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return false
	}
	origin := r.Header.Get("Origin")
	parsed, err := url.Parse(origin)
	return origin == "" || origin == r.settings.PublicURL || (err == nil && strings.EqualFold(parsed.Host, r.Host))
}

// agentsOf returns the agents that a viewer may use. A template's are known only once they have a computer.
func (g *Gateway) agentsOf(ctx context.Context, settings *Settings, who authz.Claims) ([]string, error) {
	candidates := []string{who.Agent}
	if who.Agent == "" {
		for _, block := range settings.Agents {
			candidates = append(candidates, block.Name)
		}
		if slices.ContainsFunc(settings.Agents, (*Agent).IsTemplate) {
			computers, _ := g.List(ctx, Selection{User: who.User}) // if the backend is down, opening a session says so
			for _, computer := range computers {
				candidates = append(candidates, computer.Agent)
			}
		}
	}
	slices.Sort(candidates)
	allowed := []string{}
	for _, who.Agent = range slices.Compact(candidates) {
		if err := settings.authorize(ctx, who); err == nil {
			allowed = append(allowed, who.Agent)
		} else if !errors.Is(err, authz.ErrDenied) {
			return nil, err
		}
	}
	return allowed, nil
}

func (g *Gateway) describeViewer(w http.ResponseWriter, r *request) error {
	who, usableUntil, err := identifyViewer(r)
	if err != nil {
		return err
	}
	agents, err := g.agentsOf(r.Context(), r.settings, who)
	if err != nil {
		return err
	}
	return writeJSON(w, map[string]any{"user": who.User, "agents": agents, "expires_at": float64(usableUntil.Unix())})
}

// createPanelSession trades a viewer's credential for a session.
func (g *Gateway) createPanelSession(w http.ResponseWriter, r *request) error {
	who, _, err := identifyViewer(r)
	if err != nil {
		return err
	}
	body, err := readBody(w, r, maxJSONBody)
	if err != nil {
		return err
	}
	var wanted struct {
		Agent string `json:"agent"`
	}
	if len(bytes.TrimSpace(body)) > 0 && !decodeJSON(body, &wanted) {
		return errBadSignInBody
	}
	if who.Agent, err = g.chooseAgent(r, who, strings.TrimSpace(wanted.Agent)); err != nil {
		return err
	}
	if err := r.settings.authorize(r.Context(), who); err != nil {
		return err
	}
	return g.openSession(w, r, who)
}

func (g *Gateway) chooseAgent(r *request, who authz.Claims, wanted string) (string, error) {
	if who.Agent != "" && wanted != "" && who.Agent != wanted {
		return "", errOtherAgent
	}
	if named := cmp.Or(who.Agent, wanted); named != "" {
		return named, nil
	}
	switch agents, err := g.agentsOf(r.Context(), r.settings, who); {
	case err != nil:
		return "", err
	case len(agents) == 0:
		return "", errNoAgents
	case len(agents) > 1:
		return "", badRequest(`Name one of your agents in "agent": ` + strings.Join(agents, ", ") + ".")
	default:
		return agents[0], nil
	}
}

// Link returns the panel's address with a token in its fragment, which no server sees.
func (s *Settings) Link(token string) string { return s.PublicURL + panelPath + "#token=" + token }

package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
)

// caller is an agent's runtime, acting for one user.
type caller struct {
	authz.Claims
	thread   string
	computer backends.Identity
	// credentialHolds reports whether other settings would still accept its credential.
	credentialHolds func(*Settings) bool
}

// withCaller runs serve for a runtime whose user has a grant.
func (g *Gateway) withCaller(serve func(http.ResponseWriter, *request, *caller) error) handler {
	return func(w http.ResponseWriter, r *request) error {
		c, err := identifyCaller(r)
		if err != nil {
			if explain(err).status == http.StatusUnauthorized {
				challenge(w, r)
			}
			return err
		}
		if err := r.settings.authorize(r.Context(), c.Claims); err != nil {
			return err
		}
		c.computer = g.fleet.Identify(c.User, c.Agent)
		return serve(w, r, c)
	}
}

func identifyCaller(r *request) (*caller, error) {
	credential := r.bearer()
	if i := slices.IndexFunc(r.settings.Agents, func(a *Agent) bool { return sameSecret(a.APIKey, credential) }); i >= 0 {
		return vouchedCaller(r, r.settings.Agents[i])
	}
	c, err := tokenCaller(r, credential)
	if named := r.PathValue("agent"); err == nil && named != "" && named != c.Agent {
		return nil, errBadCredential
	}
	return c, err
}

// tokenCaller reads a token for one user and one agent: ours, an app's or a provider's.
func tokenCaller(r *request, token string) (*caller, error) {
	if claims, err := r.settings.Keys.Verify(authz.ForAgent, token); err == nil {
		return &caller{Claims: claims, credentialHolds: r.settings.sameKeys}, nil
	}
	claims, source, err := r.settings.Sources.VerifyAgent(r.Context(), token, r.settings.agentOfAudience)
	if err != nil {
		return nil, err
	}
	return &caller{Claims: claims, credentialHolds: func(s *Settings) bool { return s.Sources.Has(source) }}, nil
}

// vouchedCaller reads the headers that an API key vouches for.
func vouchedCaller(r *request, block *Agent) (*caller, error) {
	header := func(name string) string { return strings.TrimSpace(r.Header.Get(name)) }
	c := &caller{
		Claims: authz.Claims{User: header("X-Computer-User"), Agent: block.Name, Room: header("X-Computer-Room")},
		thread: header("X-Computer-Thread"),
	}
	if block.IsTemplate() {
		c.Agent = header("X-Computer-Agent")
	}
	c.Agent = cmp.Or(r.PathValue("agent"), c.Agent)
	c.credentialHolds = func(s *Settings) bool {
		agent := s.Agent(c.Agent)
		return agent != nil && sameSecret(agent.APIKey, block.APIKey)
	}
	switch err := authz.CheckUser(c.User); {
	case err != nil || len(r.Header.Values("X-Computer-User")) != 1:
		return nil, badRequest("With an API key, send the user once in X-Computer-User: a Matrix id, or <source>:<subject> such as local:name.")
	case c.Room != "" && !authz.IsRoomID(c.Room):
		return nil, badRequest("X-Computer-Room must be a Matrix room id, which starts with !.")
	case len(c.thread) > 255:
		return nil, badRequest("X-Computer-Thread must be a Matrix event id.")
	case c.Agent == "":
		return nil, badRequest("This key is for a template; name the agent in X-Computer-Agent.")
	case !c.credentialHolds(r.settings):
		return nil, errNoSuchAgent
	}
	return c, nil
}

// stillAllowed is the check for a caller's running calls and open streams.
func (c *caller) stillAllowed(ctx context.Context, settings *Settings) error {
	if !c.credentialHolds(settings) {
		return errBadCredential
	}
	return settings.authorize(ctx, c.Claims)
}

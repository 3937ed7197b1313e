package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

const (
	// agentsPath gives each agent an address of its own, which OAuth clients ask for as the audience.
	agentsPath   = contract.RouteMain + "/agents/"
	metadataPath = "/.well-known/oauth-protected-resource"
)

var errNoResource = &refusal{http.StatusNotFound, "not_found", "OAuth is not offered at this address. It needs an oidc block and public_url, and with several agents the address /mcp/agents/NAME."}

// agentRoutes repeats the MCP routes below each agent's address, and adds RFC 9728's metadata.
func (g *Gateway) agentRoutes() routes {
	all := routes{
		metadataPath + contract.RouteMain:       {http.MethodGet: describeResource},
		metadataPath + contract.RouteMain + "/": {http.MethodGet: describeResource},
	}
	for pattern, route := range g.mcpRoutes() {
		all[agentsPath+"{agent}"+strings.TrimPrefix(pattern, contract.RouteMain)] = route
	}
	return all
}

func describeResource(w http.ResponseWriter, r *request) error {
	path := strings.TrimPrefix(r.URL.Path, metadataPath)
	if !r.settings.offersOAuth(path) {
		return errNoResource
	}
	metadata := map[string]any{
		"resource":                 r.settings.PublicURL + path,
		"resource_name":            "The computer of " + r.settings.agentOfPath(path),
		"authorization_servers":    r.settings.Sources.Issuers(),
		"bearer_methods_supported": []string{"header"},
	}
	if scopes := r.settings.OAuthScopes; len(scopes) > 0 {
		metadata["scopes_supported"] = scopes
	}
	return writeJSON(w, metadata)
}

// challenge tells an MCP client where to have its user sign in.
func challenge(w http.ResponseWriter, r *request) {
	if r.settings.offersOAuth(r.URL.Path) {
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+r.settings.PublicURL+metadataPath+r.URL.Path+`"`)
	}
}

func (s *Settings) offersOAuth(path string) bool {
	return s.PublicURL != "" && len(s.Sources.Issuers()) > 0 && s.agentOfPath(path) != ""
}

// agentOfPath returns whose MCP address a path is, or "". The plain ones are a sole agent's.
func (s *Settings) agentOfPath(path string) string {
	name := ""
	if rest, ok := strings.CutPrefix(path, agentsPath); ok {
		name, _, _ = strings.Cut(rest, "/")
		path = contract.RouteMain + rest[len(name):]
	} else if len(s.Agents) == 1 {
		name = s.Agents[0].Name
	}
	route := strings.TrimSuffix(strings.TrimSuffix(path, "/"), "/sse")
	if s.Agent(name) == nil || !slices.Contains(mcpPaths, route) {
		return ""
	}
	return name
}

// agentOfAudience is an authz.AgentOf.
func (s *Settings) agentOfAudience(audience string) string {
	for _, agent := range s.Agents {
		if agent.OAuthAudience != "" && agent.OAuthAudience == audience {
			return agent.Name
		}
	}
	if path, ours := strings.CutPrefix(audience, s.PublicURL); ours && s.PublicURL != "" {
		return s.agentOfPath(path)
	}
	return ""
}

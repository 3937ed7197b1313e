package gateway

import (
	"net/http"

	"github.com/caddy-computers/caddy-computers/authz"
)

func (g *Gateway) signInRoutes() routes {
	return routes{
		panelPath + "api/sessions": {http.MethodPost: g.createLinkSession},
	}
}

// createLinkSession trades a link's token for a session.
func (g *Gateway) createLinkSession(w http.ResponseWriter, r *request) error {
	who, err := r.settings.Keys.Verify(authz.ForLink, r.bearer())
	if err != nil {
		return err
	}
	if err := r.settings.authorize(r.Context(), who); err != nil {
		return err
	}
	return g.openSession(w, r, who)
}

// Link returns the panel's address with a token in its fragment, which no server sees.
func (s *Settings) Link(token string) string { return s.PublicURL + panelPath + "#token=" + token }

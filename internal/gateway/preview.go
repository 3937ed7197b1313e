package gateway

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

const (
	// previewEntry is the one path of a preview host that is not the app's.
	previewEntry    = "/.computers-preview"
	previewCookie   = "computers-preview"
	ticketHeader    = "X-Agent-Up-Ticket"
	previewLifetime = 12 * time.Hour
)

//go:embed previewpage/enter.js
var enterScript string

var (
	errNoPreview        = &refusal{http.StatusNotFound, "not_found", "App previews are off on this gateway. Set preview_url to turn them on."}
	errNoSuchApp        = &refusal{http.StatusNotFound, "not_found", "No app of this computer has that port. Start its workspace, and open it from the computer's panel."}
	errAppDown          = &refusal{http.StatusServiceUnavailable, "app_down", "The app is not running or not listening. Its console may say why."}
	errBadPreviewTicket = &refusal{http.StatusUnauthorized, "credential", "This address has expired or has been used. Open the app again from the computer's panel."}
	errOtherAppsTicket  = &refusal{http.StatusForbidden, "credential", "This ticket is for another app. Open this one from its computer's panel."}
	errServiceWorker    = &refusal{http.StatusForbidden, "origin", "A previewed app cannot register a service worker."}
	errPreviewSignedOut = &refusal{http.StatusUnauthorized, "credential", "Open this app from its computer's panel."}
	errForeignPage      = &refusal{http.StatusForbidden, "origin", "Only the app's own pages may send it this request."}
)

func (g *Gateway) previewTicketRoutes() routes {
	return routes{sessionsPath + "/{id}/preview": {http.MethodPost: g.withSession(g.issuePreview)}}
}

func (g *Gateway) issuePreview(w http.ResponseWriter, r *request, s *session) error {
	if r.settings.Preview == nil {
		return errNoPreview
	}
	var body struct {
		Port int `json:"port"`
	}
	if err := readJSON(w, r, &body, badRequest(`Send a JSON object such as {"port": 3000}.`)); err != nil {
		return err
	}
	ctx := r.Context()
	apps, err := askSession(ctx, g, s, contract.ListApps, link.None{})
	if err != nil {
		return err
	}
	if body.Port < 1 || body.Port > 65535 || !slices.ContainsFunc(apps, func(app contract.App) bool { return slices.Contains(app.Ports, body.Port) }) {
		return errNoSuchApp
	}
	// The worker keeps the ticket in a short session of its own, so that it is
	// spent once on any replica and displaces no stream ticket.
	who := s.Claims
	who.Session, who.Nonce, who.Port, who.Expires = randomID(), randomID(), body.Port, time.Now().Add(ticketLifetime)
	if _, err := askSession(ctx, g, s, contract.CreateSession, contract.NewSession{ID: who.Session, Lifetime: ticketLifetime}); err != nil {
		return err
	}
	if _, err := askSession(ctx, g, s, contract.ArmTicket, contract.Ticket{Session: who.Session, Nonce: who.Nonce}); err != nil {
		return err
	}
	ticket, err := r.settings.Keys.Sign(authz.ForPreviewTicket, who)
	if err != nil {
		return err
	}
	return writeJSON(w, map[string]string{"url": r.settings.previewOrigin(who) + previewEntry + "#ticket=" + ticket})
}

// servePreview answers every request to a preview host.
func (g *Gateway) servePreview(w http.ResponseWriter, r *request) error {
	ticket := r.Header.Get(ticketHeader)
	r.Header.Del(ticketHeader)
	switch {
	case !r.mayReachApp():
		return errForeignPage
	case r.Header.Get("Service-Worker") != "":
		// It would answer for the entry page, and read the next viewer's ticket.
		return errServiceWorker
	case r.URL.Path != previewEntry:
		return g.serveApp(w, r)
	case r.Method == http.MethodGet && ticket == "":
		return writeEntryPage(w, r)
	case r.Method == http.MethodGet, r.Method == http.MethodPost:
		return g.redeemPreview(w, r, ticket)
	}
	w.Header().Set("Allow", "GET, POST")
	return errNoSuchMethod
}

// mayReachApp lets other origins only link to an app. SameSite is no help here,
// since every computer's apps may be one site.
func (r *request) mayReachApp() bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	if site == "same-origin" || origin == r.settings.Preview.scheme+"://"+bareHost(r.Host)+r.settings.Preview.port {
		return true
	}
	reads := (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Header.Get("Upgrade") == ""
	return reads && origin == "" && (site == "" || site == "none" || r.Header.Get("Sec-Fetch-Mode") == "navigate")
}

func writeEntryPage(w http.ResponseWriter, r *request) error {
	digest := sha256.Sum256([]byte(enterScript))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; connect-src 'self'; script-src 'sha256-"+
		base64.StdEncoding.EncodeToString(digest[:])+"'; "+r.settings.previewFraming())
	_, _ = io.WriteString(w, `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">`+
		`<title>Opening the app</title><body role="status">Opening the app…<script>`+enterScript+`</script>`) // fails only if the client has left
	return nil
}

func (s *Settings) previewFraming() string {
	return strings.TrimSpace("frame-ancestors 'self' " + strings.Join(s.Origins, " "))
}

// previewClaims reads a cookie that is for this very host.
func (s *Settings) previewClaims(token, host string) (authz.Claims, bool) {
	who, err := s.Keys.Verify(authz.ForPreview, token)
	return who, err == nil && s.Preview != nil && s.previewHost(who) == bareHost(host)
}

// redeemPreview trades a ticket for the cookie. Without one from the header, it reads the body's.
func (g *Gateway) redeemPreview(w http.ResponseWriter, r *request, ticket string) error {
	if ticket == "" {
		var body struct {
			Ticket string `json:"ticket"`
		}
		if err := readJSON(w, r, &body, errBadPreviewTicket); err != nil {
			return err
		}
		ticket = body.Ticket
	}
	who, err := r.settings.Keys.Verify(authz.ForPreviewTicket, ticket)
	if err != nil {
		return errBadPreviewTicket
	}
	if r.settings.previewHost(who) != bareHost(r.Host) {
		return errOtherAppsTicket
	}
	ctx, cancel := context.WithTimeout(r.Context(), workerTimeout)
	defer cancel()
	_, err = askRunning(ctx, g, g.fleet.Identify(who.User, who.Agent), contract.SpendTicket, contract.Ticket{Session: who.Session, Nonce: who.Nonce})
	if _, refused := errors.AsType[*link.Error](err); refused || errors.Is(err, backends.ErrNotRunning) {
		return errBadPreviewTicket
	}
	if err != nil {
		return err
	}
	if err := r.settings.authorize(ctx, who); err != nil {
		return err
	}
	lifetime := min(previewLifetime, r.settings.LinkLifetime)
	who.Session, who.Nonce, who.Expires = "", "", time.Now().Add(lifetime)
	token, err := r.settings.Keys.Sign(authz.ForPreview, who)
	if err != nil {
		return err
	}
	http.SetCookie(w, &http.Cookie{
		Name: r.settings.Preview.cookieName(), Value: token, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: r.settings.Preview.secure(), SameSite: http.SameSiteLaxMode,
	})
	if r.Method == http.MethodGet {
		w.Header().Set("Location", "/")
		w.WriteHeader(http.StatusSeeOther)
		return nil
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (g *Gateway) serveApp(w http.ResponseWriter, r *request) error {
	// An app's script can add a cookie of this name on a longer path, so each is tried.
	for _, cookie := range r.CookiesNamed(r.settings.Preview.cookieName()) {
		who, ok := r.settings.previewClaims(cookie.Value, r.Host)
		if !ok {
			continue
		}
		if err := r.settings.authorizeRecently(r.Context(), who); err != nil {
			return err
		}
		ctx, stop := g.guard(r.Context(), r.settings, func(ctx context.Context, settings *Settings) error {
			if _, ok := settings.previewClaims(cookie.Value, r.Host); !ok {
				return errPreviewSignedOut
			}
			return settings.authorizeRecently(ctx, who)
		})
		defer stop()
		return g.proxyToApp(ctx, w, r, g.fleet.Identify(who.User, who.Agent), who)
	}
	return errPreviewSignedOut
}

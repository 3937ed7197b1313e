package gateway

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
)

const (
	sessionsPath    = "/api/computers/sessions"
	sessionLifetime = time.Hour
	ticketLifetime  = 30 * time.Second
	// workerTimeout bounds a request that a healthy worker answers at once.
	workerTimeout = 30 * time.Second
)

var (
	// Chat expects 401, never 400, for a body that it got wrong.
	errMalformed = &refusal{http.StatusUnauthorized, "malformed", "The request body is not what this route expects."}
	errNoMatrix  = &refusal{http.StatusServiceUnavailable, "no_matrix", "Matrix sign-in is not configured on this gateway."}
)

func (g *Gateway) viewerRoutes() routes {
	return routes{
		sessionsPath:                         {http.MethodPost: g.createMatrixSession},
		sessionsPath + "/":                   nil,
		sessionsPath + "/{id}":               {http.MethodGet: g.withSession(g.getSession), http.MethodDelete: g.deleteSession},
		sessionsPath + "/{id}/stream-ticket": {http.MethodPost: g.withSession(g.issueTicket)},
		sessionsPath + "/{id}/control":       {http.MethodPost: g.withSession(g.controlSession)},
		sessionsPath + "/{id}/stream":        {http.MethodGet: g.streamScreen, http.MethodConnect: g.streamScreen},
	}
}

type matrixSignIn struct {
	OpenID struct {
		AccessToken string  `json:"access_token"`
		TokenType   string  `json:"token_type"`
		ServerName  string  `json:"matrix_server_name"`
		ExpiresIn   float64 `json:"expires_in"`
	} `json:"openid_token"`
	Room  string `json:"room_id"`
	Agent string `json:"agent_user_id"`
}

func (b *matrixSignIn) wellFormed() bool {
	token := b.OpenID
	return token.AccessToken != "" && len(token.AccessToken) <= 4096 && token.TokenType == "Bearer" && token.ExpiresIn > 0 &&
		authz.IsRoomID(b.Room) && strings.HasPrefix(b.Agent, "@") && len(b.Agent) <= 255
}

func (g *Gateway) createMatrixSession(w http.ResponseWriter, r *request) error {
	var body matrixSignIn
	if err := readJSON(w, r, &body, errMalformed); err != nil {
		return err
	}
	if !body.wellFormed() {
		return errMalformed
	}
	if r.settings.Matrix == nil {
		return errNoMatrix
	}
	who := authz.Claims{Room: body.Room, InRoom: true}
	err := g.signIns.attempt(r.Context(), r.client.IP, func() (err error) {
		who.User, err = r.settings.Matrix.VerifyOpenID(r.Context(), body.OpenID.AccessToken, body.OpenID.ServerName, r.settings.PublicURL)
		if err != nil {
			return err
		}
		if agent := r.settings.agentOfMatrixID(body.Agent); agent != nil {
			who.Agent = agent.Name
		}
		return r.settings.authorize(r.Context(), who)
	})
	if err != nil {
		return err
	}
	return g.openSession(w, r, who)
}

func (g *Gateway) getSession(w http.ResponseWriter, _ *request, s *session) error {
	return writeJSON(w, s.reply())
}

func (g *Gateway) deleteSession(w http.ResponseWriter, r *request) error {
	s, err := g.claimedSession(r, authz.ForSession, r.bearer())
	if err != nil {
		return err
	}
	_, err = askSession(r.Context(), g, s, contract.GetSession, contract.SessionRef{ID: s.Session})
	if errors.Is(err, contract.ErrNoSession) {
		return err
	}
	g.endSession(r.Context(), s.computer, s.Session)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (g *Gateway) issueTicket(w http.ResponseWriter, r *request, s *session) error {
	claims := s.Claims
	claims.Nonce = randomID()
	if limit := time.Now().Add(ticketLifetime); claims.Expires.After(limit) {
		claims.Expires = limit
	}
	ticket, err := r.settings.Keys.Sign(authz.ForTicket, claims)
	if err != nil {
		return err
	}
	if _, err := askSession(r.Context(), g, s, contract.ArmTicket, contract.Ticket{Session: s.Session, Nonce: claims.Nonce}); err != nil {
		return err
	}
	return writeJSON(w, map[string]any{"ticket": ticket, "expires_at": float64(claims.Expires.Unix())})
}

func (g *Gateway) controlSession(w http.ResponseWriter, r *request, s *session) error {
	var body struct {
		Action string `json:"action"`
	}
	if err := readJSON(w, r, &body, errMalformed); err != nil {
		return err
	}
	if body.Action != contract.ActionTake && body.Action != contract.ActionRelease && body.Action != contract.ActionStop {
		return errMalformed
	}
	return g.applyControl(w, r, s, contract.ControlRequest{Session: s.Session, Action: body.Action})
}

// applyControl has no time limit of its own: a take or a stop waits for the agent's running action.
func (g *Gateway) applyControl(w http.ResponseWriter, r *request, s *session, change contract.ControlRequest) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(g.serving, cancel)()
	err := g.inSession(ctx, s, func(worker *fleet.Worker) (err error) {
		s.status, err = contract.Control.Call(ctx, worker.Link, change)
		return err
	})
	if err != nil {
		return err
	}
	if s.status.Stopped {
		g.sessions.forget(s.Session)
	}
	return writeJSON(w, s.reply())
}

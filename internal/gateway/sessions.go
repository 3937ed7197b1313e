package gateway

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"time"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

// session is a viewer session that its worker holds and the policy allows.
type session struct {
	authz.Claims
	computer backends.Identity
	status   contract.SessionStatus
}

type sessionReply struct {
	ID        string  `json:"session_id"`
	State     string  `json:"state"`
	Mode      string  `json:"mode"`
	ExpiresAt float64 `json:"expires_at"`
	Token     string  `json:"session_token,omitempty"`
}

func (s *session) reply() sessionReply {
	reply := sessionReply{ID: s.Session, State: "ready", Mode: "view", ExpiresAt: float64(s.Expires.Unix())}
	if s.status.Stopped {
		reply.State = "stopped"
	}
	if s.status.InControl {
		reply.Mode = "control"
	}
	return reply
}

func randomID() string {
	var id [24]byte
	_, _ = rand.Read(id[:]) // never fails
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// openSession starts the computer of a viewer who has been authorized, and
// answers with a session that lasts an hour, or until who.Expires if that is sooner.
func (g *Gateway) openSession(w http.ResponseWriter, r *request, who authz.Claims) (err error) {
	ctx := r.Context()
	if limit := time.Now().Add(sessionLifetime); who.Expires.IsZero() || who.Expires.After(limit) {
		who.Expires = limit
	}
	who.Session = randomID()
	s := &session{Claims: who, computer: g.fleet.Identify(who.User, who.Agent)}
	if err := g.reserveSession(ctx, s.Session, ledgerEntry{computer: s.computer, expires: s.Expires}, r.settings); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			go g.endSession(ctx, s.computer, s.Session)
			g.sessions.forget(s.Session)
		}
	}()
	err = g.fleet.Use(ctx, s.computer, func(worker *fleet.Worker) error {
		ctx, cancel := context.WithTimeout(ctx, workerTimeout)
		defer cancel()
		_, err := contract.CreateSession.Call(ctx, worker.Link, contract.NewSession{ID: s.Session, Lifetime: time.Until(s.Expires)})
		if err == nil {
			g.sessions.confirm(s.Session, worker.Boot)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A cold start takes long enough for access to be withdrawn, or the viewer to leave.
	settings := g.Settings()
	if err := errors.Join(settings.authorize(ctx, who), ctx.Err()); err != nil {
		return err
	}
	reply := s.reply()
	if reply.Token, err = settings.Keys.Sign(authz.ForSession, who); err != nil {
		return err
	}
	return writeJSON(w, reply)
}

// endSession frees the slot and tells the worker, even if the caller has left.
func (g *Gateway) endSession(ctx context.Context, computer backends.Identity, id string) {
	g.sessions.forget(id)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workerTimeout)
	defer cancel()
	// A worker that cannot be told has no stream through us, and the session expires.
	_, _ = askRunning(ctx, g, computer, contract.CloseSession, contract.SessionRef{ID: id})
}

// claimedSession reads a token of the session that the path names.
func (g *Gateway) claimedSession(r *request, audience authz.Audience, token string) (*session, error) {
	claims, err := r.settings.Keys.Verify(audience, token)
	if err != nil || claims.Session != r.PathValue("id") {
		return nil, errBadCredential
	}
	return &session{Claims: claims, computer: g.fleet.Identify(claims.User, claims.Agent)}, nil
}

// withSession runs serve for a session that passes the full check.
func (g *Gateway) withSession(serve func(http.ResponseWriter, *request, *session) error) handler {
	return func(w http.ResponseWriter, r *request) error {
		s, err := g.claimedSession(r, authz.ForSession, r.bearer())
		if err != nil {
			return err
		}
		// The worker is asked first, so that a revoked session costs the homeserver nothing.
		if s.status, err = askSession(r.Context(), g, s, contract.GetSession, contract.SessionRef{ID: s.Session}); err != nil {
			return err
		}
		if err := g.recheck(r.Context(), r.settings, s); err != nil {
			return err
		}
		return serve(w, r, s)
	}
}

// recheck applies the policy to a session, and revokes it at a definite "no".
func (g *Gateway) recheck(ctx context.Context, settings *Settings, s *session) error {
	err := settings.authorize(ctx, s.Claims)
	if errors.Is(err, authz.ErrDenied) {
		g.endSession(ctx, s.computer, s.Session)
	}
	return err
}

// sessionCheck is for a request of a session that may outlast its settings.
func (g *Gateway) sessionCheck(r *request, s *session) accessCheck {
	return func(ctx context.Context, settings *Settings) error {
		if origin := r.Header.Get("Origin"); origin != "" && !settings.Origins.Allows(origin) {
			return errBadOrigin
		}
		if !settings.sameKeys(r.settings) {
			return errBadCredential
		}
		return g.recheck(ctx, settings, s)
	}
}

// inSession runs request against the session's worker. A session whose worker
// has gone is reported as restarted once, and then as unknown.
func (g *Gateway) inSession(ctx context.Context, s *session, request func(*fleet.Worker) error) error {
	var boot string
	err := g.fleet.UseRunning(ctx, s.computer, func(worker *fleet.Worker) error {
		boot = worker.Boot
		return request(worker)
	})
	switch {
	case errors.Is(err, backends.ErrNotRunning):
		boot = ""
		fallthrough
	case errors.Is(err, contract.ErrNoSession):
		if began := g.sessions.forget(s.Session); began != "" && began != boot {
			return contract.ErrRestarted
		}
		return contract.ErrNoSession
	case errors.Is(err, contract.ErrRestarted):
		g.sessions.forget(s.Session)
	}
	return err
}

// askSession runs an operation that a healthy worker answers at once.
func askSession[Request, Result any](ctx context.Context, g *Gateway, s *session, op link.Op[Request, Result], request Request) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	err = g.inSession(ctx, s, func(worker *fleet.Worker) error {
		result, err = op.Call(ctx, worker.Link, request)
		return err
	})
	return result, err
}

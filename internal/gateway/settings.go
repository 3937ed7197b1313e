package gateway

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
)

const authorizeTimeout = 20 * time.Second

// Settings is one configuration, checked and with its defaults filled in.
type Settings struct {
	Log     *zap.Logger
	Keys    *authz.Keys
	Backend backends.Backend
	// Warnings are what loading found fault with, and let pass.
	Warnings []backends.Finding

	PublicURL string
	Origins   authz.Origins
	Matrix    *authz.Matrix // nil without Matrix
	Sources   authz.Sources
	// WebServerSource names the users of Client.User. Without it they count for nothing.
	WebServerSource string
	OAuthScopes     []string
	LinkLifetime    time.Duration

	// Agents lists exact names first, then templates, the most specific first.
	Agents   []*Agent
	FleetKey string
	NoVNCDir string

	Preview *PreviewHosts // nil without previews
	Webhook *Webhook      // nil without one
	// Emit passes an event to the web server's subscribers.
	Emit func(name string, data map[string]any)

	MaxWorkers         int
	MaxSessions        int
	MaxSessionsPerUser int
	MaxFileBytes       int64
	Retention          time.Duration

	// inForce ends when other settings take over, or the gateway shuts down.
	inForce   context.Context
	supersede context.CancelFunc

	recentGrants *recentGrants
}

// sameSecret compares in constant time, whatever the lengths. An unset secret matches nothing.
func sameSecret(secret, offered string) bool {
	a, b := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(offered))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && secret != ""
}

// sameKeys reports whether tokens that were signed under one pass under the other.
func (s *Settings) sameKeys(other *Settings) bool {
	return s.Keys.WorkerKey().Equal(other.Keys.WorkerKey())
}

// authorize returns nil, authz.ErrDenied or authz.ErrUnavailable.
func (s *Settings) authorize(ctx context.Context, who authz.Claims) error {
	agent := s.Agent(who.Agent)
	if agent == nil {
		return errNoSuchAgent
	}
	ctx, cancel := context.WithTimeout(ctx, authorizeTimeout)
	defer cancel()
	return agent.Access.Check(ctx, who.User, who.Room, who.InRoom)
}

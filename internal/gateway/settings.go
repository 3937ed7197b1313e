package gateway

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"regexp"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
)

// Settings is one configuration, checked and with its defaults filled in.
type Settings struct {
	Log     *zap.Logger
	Keys    *authz.Keys
	Backend backends.Backend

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

// Agent is one agent block.
type Agent struct {
	// Name may be a template, with one * that also stands in Access.AgentID.
	Name   string
	APIKey string
	Access authz.Access
	// ToolboxAPI lets the agent's runtime change toolbox entries.
	ToolboxAPI bool
	// OAuthAudience stands for the agent in access tokens, beside its own address.
	OAuthAudience string
	fleet.Setup
}

var agentNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// IsAgentName reports whether name can be an agent's.
func IsAgentName(name string) bool { return agentNamePattern.MatchString(name) }

// IsTemplate reports whether the block stands for many agents.
func (a *Agent) IsTemplate() bool { return strings.Contains(a.Name, "*") }

// fill returns what the * of template stands for in text, if the two match.
func fill(template, text string) (string, bool) {
	prefix, suffix, wild := strings.Cut(template, "*")
	if !wild {
		return "", text == template
	}
	rest, hasPrefix := strings.CutPrefix(text, prefix)
	middle, hasSuffix := strings.CutSuffix(rest, suffix)
	return middle, hasPrefix && hasSuffix && middle != ""
}

// Agent returns the agent of that name, with any template filled in, or nil.
func (s *Settings) Agent(name string) *Agent {
	if !IsAgentName(name) {
		return nil
	}
	for _, block := range s.Agents {
		if middle, ok := fill(block.Name, name); ok {
			agent := *block
			agent.Name = name
			agent.Access.AgentID = strings.Replace(block.Access.AgentID, "*", middle, 1)
			return &agent
		}
	}
	return nil
}

func (s *Settings) agentOfMatrixID(id string) *Agent {
	for _, block := range s.Agents {
		if middle, ok := fill(block.Access.AgentID, id); ok {
			if agent := s.Agent(strings.Replace(block.Name, "*", middle, 1)); agent != nil && agent.Access.AgentID == id {
				return agent
			}
		}
	}
	return nil
}

func (s *Settings) setup(name string) *fleet.Setup {
	if agent := s.Agent(name); agent != nil {
		return &agent.Setup
	}
	return nil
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

const authorizeTimeout = 20 * time.Second

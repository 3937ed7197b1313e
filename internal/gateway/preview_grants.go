package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/caddy-computers/caddy-computers/authz"
)

const maxRecentGrants = 10_000

// recentGrants remembers when each viewer was last allowed, under one configuration.
type recentGrants struct {
	mu sync.Mutex
	at map[authz.Claims]time.Time
}

// authorizeRecently keeps a page of a thousand files from asking the homeserver as often.
func (s *Settings) authorizeRecently(ctx context.Context, who authz.Claims) error {
	recent, key, now := s.recentGrants, authz.Claims{User: who.User, Agent: who.Agent, Room: who.Room, InRoom: who.InRoom}, time.Now()
	recent.mu.Lock()
	fresh := now.Sub(recent.at[key]) < recheckInterval/3
	recent.mu.Unlock()
	if fresh {
		return nil
	}
	if err := s.authorize(ctx, who); err != nil {
		return err
	}
	recent.mu.Lock()
	defer recent.mu.Unlock()
	if recent.at == nil || len(recent.at) >= maxRecentGrants {
		recent.at = map[authz.Claims]time.Time{}
	}
	recent.at[key] = now
	return nil
}

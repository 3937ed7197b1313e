package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
)

func TestAmbiguousOrMissingCredentialsAreRefused(t *testing.T) {
	const user = "X-Computer-User"
	g := newTestGateway(t, func(_ *scriptedBackend, s *Settings) {
		s.Agents = append(s.Agents, &Agent{Name: "keyless", Access: s.Agents[0].Access})
	})
	g.expect(http.StatusNoContent, "DELETE /mcp", testAPIKey, user, testUser, "Origin", chatOrigin)
	g.expect(http.StatusBadRequest, "DELETE /mcp", testAPIKey, user, testUser, user, "test:two")
	g.expect(http.StatusForbidden, "DELETE /mcp", testAPIKey, user, testUser, "Origin", chatOrigin, "Origin", "https://elsewhere.example")
	g.expect(http.StatusUnauthorized, "DELETE /mcp", "", user, testUser)
	g.expect(http.StatusUnauthorized, "GET /api/computers/fleet", "")
	g.expect(http.StatusForbidden, "GET "+toolboxPath, testAPIKey, user, testUser)
}

func TestOnlyAllowedOriginsMayFrameThePanel(t *testing.T) {
	header := newTestGateway(t, nil).expect(http.StatusOK, "GET /computers/", "").Header()
	if policy := header.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "; frame-ancestors "+chatOrigin) {
		t.Error(policy)
	}
}

func TestAnEmptySelectionDeletesNothing(t *testing.T) {
	g := newTestGateway(t, func(b *scriptedBackend, _ *Settings) { b.computers = make([]backends.Computer, 1) })
	if _, err := g.Delete(t.Context(), Selection{}); err == nil || g.backend.deleted != nil {
		t.Errorf("deleted %q: %v", g.backend.deleted, err)
	}
}

func TestAMatrixIDDoesNotLeadThroughATemplateToAnotherAgent(t *testing.T) {
	settings := &Settings{Agents: []*Agent{
		{Name: "team-vip", Access: authz.Access{AgentID: "@vip:example.org"}},
		{Name: "team-*", Access: authz.Access{AgentID: "@team_*:example.org"}},
	}}
	if agent := settings.agentOfMatrixID("@team_a:example.org"); agent == nil || agent.Name != "team-a" {
		t.Errorf("the template gave %+v", agent)
	}
	if agent := settings.agentOfMatrixID("@team_vip:example.org"); agent != nil {
		t.Errorf("it passes for %s", agent.Name)
	}
}

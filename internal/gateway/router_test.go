package gateway

import (
	"net/http"
	"strings"
	"testing"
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

package gateway

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestASessionsTokenOpensNoOtherAndEndsWithItsLink(t *testing.T) {
	g := newTestGateway(t, nil)
	var session sessionReply
	if err := json.Unmarshal(g.signIn().Body.Bytes(), &session); err != nil {
		t.Fatal(err)
	}
	g.expect(http.StatusOK, "GET "+sessionsPath+"/"+session.ID, session.Token)
	g.expect(http.StatusUnauthorized, "GET "+sessionsPath+"/another", session.Token)
	if left := time.Until(time.Unix(int64(session.ExpiresAt), 0)); left > 10*time.Minute {
		t.Errorf("a link of ten minutes gave a session of %v", left)
	}
}

func TestAGrantWithdrawnDuringAStartOpensNoSession(t *testing.T) {
	g := newTestGateway(t, nil)
	contract.CreateSession.Handle(&g.backend.worker, func(context.Context, contract.NewSession) (contract.SessionStatus, error) {
		g.reload(func(s *Settings) { s.Agents[0].Access.Users = nil })
		return contract.SessionStatus{}, nil
	})
	g.expect(http.StatusForbidden, "POST /computers/api/sessions", g.token(authz.ForLink, authz.Claims{}))
	if held := g.sessions.count(); held != 0 {
		t.Errorf("it holds %d slots", held)
	}
}

func TestATransferEndsWithWhatAllowedIt(t *testing.T) {
	otherKeys := func(s *Settings) { s.Keys, _ = authz.NewKeys("another secret", "test") }
	const asViewer, asRuntime = sessionsPath + "/s/files/f", "/api/computers/files/f"
	for name, c := range map[string]struct {
		path     string
		audience authz.Audience
		withdraw func(*Settings)
	}{
		"a viewer's grant":       {asViewer, authz.ForSession, func(s *Settings) { s.Agents[0].Access.Users = nil }},
		"a viewer's origin":      {asViewer, authz.ForSession, func(s *Settings) { s.Origins = nil }},
		"a viewer's signing key": {asViewer, authz.ForSession, otherKeys},
		"an agent's signing key": {asRuntime, authz.ForAgent, otherKeys},
		"an API key":             {asRuntime, "", func(s *Settings) { s.Agents[0].APIKey = "another key" }},
	} {
		t.Run(name, func(t *testing.T) {
			g := newTestGateway(t, nil)
			contract.ReadFile.HandleStream(&g.backend.worker, func(context.Context, contract.FileRef) (contract.FileInfo, func(net.Conn), error) {
				return contract.FileInfo{Size: 1}, func(conn net.Conn) {
					g.reload(c.withdraw)
					_ = conn.SetReadDeadline(time.Now().Add(testenv.Patience))
					if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
						_, _ = io.WriteString(conn, "!")
					}
				}, nil
			})
			g.signIn()
			before, credential := g.Settings(), testAPIKey
			if c.audience != "" {
				credential = g.token(c.audience, authz.Claims{Session: "s"})
			}
			reply := g.request("GET "+c.path, credential, "Origin", chatOrigin, "X-Computer-User", testUser)
			if g.Settings() == before || reply.Body.String() == "!" {
				t.Errorf("the transfer never began, or went on: %d %s", reply.Code, reply.Body)
			}
		})
	}
}

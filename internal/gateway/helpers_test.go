package gateway

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

const (
	testUser   = "test:one"
	testAPIKey = "test-api-key"
	chatOrigin = "https://chat.example"
)

// scriptedBackend's workers are the far ends of real links, and answer as a test
// tells them. That shows what a real worker does only once it has been taken over.
type scriptedBackend struct {
	backends.Backend
	worker    link.Mux
	startErr  error
	computers []backends.Computer
	deleted   []string
}

func (b *scriptedBackend) Start(_ context.Context, spec backends.Spec) (*backends.Worker, error) {
	if b.startErr != nil {
		return nil, b.startErr
	}
	near, far := net.Pipe()
	key, _ := base64.RawURLEncoding.DecodeString(spec.GatewayKey)
	go func() {
		if l, err := link.Accept(far, ed25519.PublicKey(key), spec.Name, false, link.Welcome{Boot: "boot"}); err == nil {
			l.Serve(&b.worker)
		}
	}()
	return &backends.Worker{Stream: near, Transport: backends.Attach}, nil
}

func (*scriptedBackend) Connect(context.Context, string) (*backends.Worker, error) {
	return nil, backends.ErrNotRunning
}

func (*scriptedBackend) Revision(context.Context) (string, error) { return "", nil }

func (b *scriptedBackend) List(context.Context, string) ([]backends.Computer, error) {
	return b.computers, nil
}

func (b *scriptedBackend) Delete(_ context.Context, name string) error {
	b.deleted = append(b.deleted, name)
	return nil
}

// testGateway has one agent, a, which testUser may use.
type testGateway struct {
	*Gateway
	t       *testing.T
	backend *scriptedBackend
}

// newTestGateway lets change script the backend, and alter the first settings.
func newTestGateway(t *testing.T, change func(*scriptedBackend, *Settings)) *testGateway {
	g := &testGateway{Gateway: New("test"), t: t, backend: &scriptedBackend{}}
	t.Cleanup(g.Close)
	for _, name := range []string{
		contract.ApplyPolicy.Name, contract.CreateSession.Name, contract.GetSession.Name, contract.CloseSession.Name,
	} {
		link.Op[any, link.None]{Name: name}.Handle(&g.backend.worker, func(context.Context, any) (link.None, error) { return link.None{}, nil })
	}
	g.reload(func(s *Settings) {
		if change != nil {
			change(g.backend, s)
		}
	})
	return g
}

// reload puts the usual settings into force, as change leaves them.
func (g *testGateway) reload(change func(*Settings)) {
	keys, _ := authz.NewKeys("secret", "test")
	users, _ := authz.NewGlobs(testUser)
	settings := &Settings{
		Log: zap.NewNop(), Keys: keys, Backend: g.backend, Origins: authz.Origins{chatOrigin}, Emit: func(string, map[string]any) {},
		MaxWorkers: 1, MaxSessions: 8, MaxSessionsPerUser: 8, MaxFileBytes: 1 << 20,
		Agents: []*Agent{{Name: "a", APIKey: testAPIKey, Access: authz.Access{Users: users}, Setup: fleet.Setup{Policy: &contract.Policy{}, PolicyVersion: "1"}}},
	}
	change(settings)
	g.Configure(settings)
}

func (g *testGateway) token(audience authz.Audience, who authz.Claims) string {
	who.User, who.Agent, who.Expires = testUser, "a", time.Now().Add(10*time.Minute)
	token, _ := g.Settings().Keys.Sign(audience, who)
	return token
}

// request takes a method and a target, and headers as names and values.
func (g *testGateway) request(line, bearer string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+bearer)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	g.Router(Surfaces...).Serve(w, r, Client{})
	return w
}

func (g *testGateway) expect(status int, line, bearer string, headers ...string) *httptest.ResponseRecorder {
	g.t.Helper()
	w := g.request(line, bearer, headers...)
	if w.Code != status {
		g.t.Fatalf("%s %q: got %d %s, want %d", line, headers, w.Code, w.Body, status)
	}
	return w
}

// signIn starts the worker too.
func (g *testGateway) signIn() *httptest.ResponseRecorder {
	g.t.Helper()
	return g.expect(http.StatusOK, "POST /computers/api/sessions", g.token(authz.ForLink, authz.Claims{}))
}

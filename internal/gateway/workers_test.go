package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

func TestAWorkersWordsReachAUserOnlyAboutTheirOwnRequest(t *testing.T) {
	words := strings.Repeat("Type your password here. ", 100)
	for failure, passedOn := range map[*link.Error]bool{contract.ErrNoStream: false, contract.ErrBadTicket: false, link.ErrFailed: false, contract.ErrInvalid: true} {
		if detail := explain(failure.With(words)).detail; strings.Contains(detail, "password") != passedOn || len(detail) > 600 {
			t.Errorf("%s became %q", failure.Code, detail)
		}
	}
}

func TestABackendsOwnErrorStaysInTheLog(t *testing.T) {
	g := newTestGateway(t, func(b *scriptedBackend, _ *Settings) { b.startErr = errors.New("cannot reach engine.internal") })
	reply := g.expect(http.StatusServiceUnavailable, "POST /computers/api/sessions", g.token(authz.ForLink, authz.Claims{})).Body.String()
	if strings.Contains(reply, "engine.internal") || !strings.Contains(reply, "log has the cause") {
		t.Error(reply)
	}
}

func TestADownloadIsBoundedAndNeverAPage(t *testing.T) {
	const page = "<script></script>"
	for size, want := range map[int64]int{8: http.StatusOK, -1: http.StatusRequestEntityTooLarge} {
		g := newTestGateway(t, nil)
		contract.ReadFile.HandleStream(&g.backend.worker, func(context.Context, contract.FileRef) (contract.FileInfo, func(net.Conn), error) {
			return contract.FileInfo{Size: size}, func(conn net.Conn) { _, _ = io.WriteString(conn, page) }, nil
		})
		reply := g.expect(want, "GET /api/computers/files/a.html", testAPIKey, "X-Computer-User", testUser)
		header := reply.Header()
		if want == http.StatusOK && (reply.Body.String() != page[:size] || !strings.HasPrefix(header.Get("Content-Security-Policy"), "sandbox;") || header.Get("X-Content-Type-Options") != "nosniff") {
			t.Errorf("%v: %s", header, reply.Body)
		}
	}
}

func TestAWorkersEventsAreBoundedAndSpeakOnlyForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		var announced []map[string]any
		g := newTestGateway(t, func(_ *scriptedBackend, s *Settings) {
			s.Log, s.Emit = zap.New(core), func(_ string, data map[string]any) { announced = append(announced, data) }
		})
		receive := g.eventReceiver(backends.Identity{Name: "computer", User: testUser})
		long, crowded := strings.Repeat("x", 2*maxEventText), map[string]string{}
		for i := range maxEventFields + 1 {
			crowded[fmt.Sprint(i)] = ""
		}
		if receive(contract.Event{Kind: contract.EventAudit, Fields: crowded}); logs.Len() > 0 {
			t.Error("an event with too many fields was logged")
		}
		for range 2 * eventBurst {
			receive(contract.Event{Kind: contract.EventAudit})
			receive(contract.Event{Kind: contract.EventHelpRequested, Fields: map[string]string{"user": "test:two", "reason": long}})
			synctest.Wait()
		}
		if logs.Len() > eventBurst || len(announced) != announcementBurst {
			t.Fatalf("%d events were logged, and %d announced", logs.Len(), len(announced))
		}
		if first := announced[0]; first["user"] != testUser || first["reason"] != long[:maxEventText]+"…" {
			t.Errorf("%.200v", first)
		}
	})
}

package gateway

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/authz"
	"github.com/caddy-computers/caddy-computers/backends"
)

func FuzzAppCookies(f *testing.F) {
	for _, seed := range []string{"a=1; Domain=example.org", "a=1;\tdomain =x; HttpOnly", "=computers-preview=1", "__Host-computers-preview=1", ";;"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, site := range []appSite{{}, {cookieTag: "secret-tag."}} {
			for _, confined := range site.confineCookie(line) {
				cookie, err := http.ParseSetCookie(confined)
				if err != nil {
					continue
				}
				showsTag := strings.HasPrefix(cookie.Name, "secret-tag.") && !strings.Contains(line, "secret-tag.") && !cookie.HttpOnly
				if cookie.Domain != "" || strings.TrimPrefix(cookie.Name, "__Host-") == previewCookie || showsTag {
					t.Fatalf("%q became %q", line, confined)
				}
			}
		}
	})
}

func FuzzPreviewURL(f *testing.F) {
	for _, seed := range []string{"https://*.apps.example.org", "HTTP://*.Localhost:8080/", "https://*.", "https://*.a@b"} {
		f.Add(seed)
	}
	keys, _ := authz.NewKeys("secret", "instance")
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := ParsePreviewURL(text)
		if err != nil {
			return
		}
		settings := &Settings{Keys: keys, Preview: hosts}
		origin := settings.previewOrigin(authz.Claims{Port: 80})
		if normal, err := authz.ParseSiteOrigin(origin); err != nil || normal != origin || !hosts.Covers(strings.SplitN(origin, "://", 2)[1]) {
			t.Fatalf("%q gave %q: %v", text, origin, err)
		}
	})
}

func TestAComputersAppsTakeOnlySoManyRequests(t *testing.T) {
	g := &Gateway{}
	g.appRequests.add("busy", maxAppRequests)
	if err := g.proxyToApp(t.Context(), httptest.NewRecorder(), nil, backends.Identity{Name: "busy"}, authz.Claims{}); err == nil || explain(err) != errAppBusy {
		t.Fatalf("got %v", err)
	}
	if g.appRequests.add("busy", -maxAppRequests); len(g.appRequests.open) > 0 {
		t.Errorf("left %v", g.appRequests.open)
	}
}

package gateway

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddy-computers/caddy-computers/internal/shorten"
)

// Surface is a group of routes that a site can serve or leave out.
type Surface string

// The surfaces.
const (
	Viewer Surface = "viewer"
	Panel  Surface = "panel"
	MCP    Surface = "mcp"
	Fleet  Surface = "fleet"
	// Preview is every path of the hosts below preview_url.
	Preview Surface = "preview"
)

// Surfaces lists them all.
var Surfaces = []Surface{Viewer, Panel, MCP, Fleet, Preview}

// startupWait covers the moment between a listener opening and the first Configure.
const startupWait = 10 * time.Second

// Client is what the web server knows about a request's sender.
type Client struct {
	IP string
	// User is whom the web server has already authenticated, if anyone.
	User string
	// LogLevel is that of the request's log line.
	LogLevel zapcore.Level
}

// request is an HTTP request, with the settings that were in force when it came.
type request struct {
	*http.Request
	settings *Settings
	client   Client
}

// handler either writes a response or returns an error, which explain turns into one.
type handler func(http.ResponseWriter, *request) error

// methods maps the HTTP methods of a route to their handlers.
type methods map[string]handler

// routes maps http.ServeMux patterns, without methods, to their handlers.
type routes map[string]methods

// Router serves some of a gateway's surfaces.
type Router struct {
	gateway  *Gateway
	mux      http.ServeMux
	previews bool
}

// Router returns a router for the surfaces.
func (g *Gateway) Router(surfaces ...Surface) *Router {
	groups := map[Surface][]routes{
		Viewer: {g.viewerRoutes(), g.viewerFileRoutes(), g.previewTicketRoutes()},
		Panel:  {g.panelRoutes(), g.signInRoutes()},
		MCP:    {g.mcpRoutes(), g.agentRoutes(), g.runtimeRoutes()},
		Fleet:  {g.fleetRoutes()},
	}
	all := routes{"/computers/healthz": {http.MethodGet: func(w http.ResponseWriter, _ *request) error {
		return writeJSON(w, map[string]string{"status": "ok"})
	}}}
	for _, surface := range surfaces {
		for _, group := range groups[surface] {
			maps.Copy(all, group)
		}
	}
	router := &Router{gateway: g, previews: slices.Contains(surfaces, Preview)}
	for pattern, route := range all {
		router.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			g.serve(w, r, func(w http.ResponseWriter, r *request) error { return dispatch(w, r, route) })
		})
	}
	return router
}

// Handles reports whether the request is for one of the router's routes.
func (router *Router) Handles(r *http.Request) bool {
	if router.isForPreview(r) {
		return router.previews
	}
	_, pattern := router.mux.Handler(r)
	return pattern != ""
}

func (router *Router) isForPreview(r *http.Request) bool {
	settings := router.gateway.Settings()
	return settings != nil && settings.Preview.Covers(r.Host)
}

type clientKey struct{}

// Serve answers a request that Handles accepted, and logs it without any credential.
func (router *Router) Serve(w http.ResponseWriter, r *http.Request, client Client) {
	r = r.WithContext(context.WithValue(r.Context(), clientKey{}, client))
	if !router.isForPreview(r) {
		router.mux.ServeHTTP(w, r)
		return
	}
	r.Pattern = string(Preview)
	router.gateway.serve(w, r, func(w http.ResponseWriter, r *request) error {
		if !router.previews || !r.settings.Preview.Covers(r.Host) {
			return errNotReady // a reload came between
		}
		return router.gateway.servePreview(w, r)
	})
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	began := time.Now()
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	settings := g.awaitSettings(r.Context())
	if settings == nil {
		writeRefusal(w, errNotReady)
		return
	}
	client, _ := r.Context().Value(clientKey{}).(Client)
	err := handle(w, &request{Request: r, settings: settings, client: client})

	level := client.LogLevel
	// The pattern, not the path, so that nothing a client chose is logged.
	fields := []zap.Field{zap.String("method", r.Method), zap.String("route", r.Pattern), zap.String("client_ip", client.IP), zap.Duration("duration", time.Since(began))}
	if err != nil {
		refused := explain(err)
		writeRefusal(w, refused)
		g.metrics.refusals.WithLabelValues(refused.reason).Inc()
		fields = append(fields, zap.Int("status", refused.status), zap.String("reason", refused.reason))
		if refused.status >= http.StatusInternalServerError && r.Context().Err() == nil {
			level, fields = zapcore.WarnLevel, append(fields, zap.String("error", shorten.To(err.Error(), 2000)))
		}
	}
	settings.Log.Named("access").Log(level, "handled request", fields...)
}

func (g *Gateway) awaitSettings(ctx context.Context) *Settings {
	if g.Settings() == nil {
		select {
		case <-g.configured:
		case <-ctx.Done():
			return nil
		case <-time.After(startupWait):
			return nil
		}
	}
	return g.Settings()
}

func dispatch(w http.ResponseWriter, r *request, route methods) error {
	if r.settings.Preview.Covers(r.Host) {
		return errNotReady // these settings came into force after the request was routed
	}
	if handled, err := applyCORS(w, r); handled || err != nil {
		return err
	}
	if len(route) == 0 {
		return errNoSuchRoute
	}
	serve := route[r.Method]
	if serve == nil {
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(route)), ", "))
		return errNoSuchMethod
	}
	return serve(w, r)
}

// bearer returns the request's bearer token, or "".
func (r *request) bearer() string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

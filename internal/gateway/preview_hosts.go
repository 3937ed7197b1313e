package gateway

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/caddy-computers/caddy-computers/authz"
)

// PreviewHosts are the hosts, below one wildcard, at which users open their computers' apps.
type PreviewHosts struct {
	scheme string
	domain string
	port   string // with its colon, if any
}

// ParsePreviewURL reads an address such as https://*.apps.example.org.
func ParsePreviewURL(text string) (*PreviewHosts, error) {
	scheme, rest, wild := strings.Cut(text, "://*.")
	if !wild || strings.Contains(rest, "*") {
		return nil, errors.New("needs a wildcard as the first part of its host, like https://*.apps.example.org or http://*.localhost:8080")
	}
	origin, err := authz.ParseSiteOrigin(scheme + "://app." + rest)
	if err != nil {
		return nil, err
	}
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Hostname() == "app." {
		return nil, errors.New("needs a domain after its wildcard, like https://*.apps.example.org")
	}
	hosts := &PreviewHosts{scheme: parsed.Scheme, domain: strings.TrimSuffix(strings.TrimPrefix(parsed.Hostname(), "app."), ".")}
	if parsed.Port() != "" {
		hosts.port = ":" + parsed.Port()
	}
	if !hosts.secure() && hosts.domain != "localhost" {
		return nil, errors.New("plain HTTP is allowed only for *.localhost; use https")
	}
	return hosts, nil
}

// Covers reports whether a host, with or without a port, is below the wildcard. Nil covers none.
func (p *PreviewHosts) Covers(host string) bool {
	return p != nil && strings.HasSuffix(bareHost(host), "."+p.domain)
}

func bareHost(host string) string {
	name, _, _ := strings.Cut(strings.ToLower(host), ":")
	return strings.TrimSuffix(name, ".")
}

func (p *PreviewHosts) secure() bool { return p.scheme == "https" }

// shareCookies reports whether browsers let these hosts set and receive a parent domain's cookies.
func (p *PreviewHosts) shareCookies() bool {
	suffix, _ := publicsuffix.PublicSuffix(p.domain)
	return suffix != p.domain
}

// cookieName has, wherever browsers take it, the prefix with which no other host can set it.
func (p *PreviewHosts) cookieName() string {
	if p.secure() {
		return "__Host-" + previewCookie
	}
	return previewCookie
}

// previewHost returns the host of one port of one computer. It gives away neither the user nor the agent.
func (s *Settings) previewHost(who authz.Claims) string {
	return fmt.Sprintf("p%d-%s.%s", who.Port, s.Keys.Tag("preview host", who.User, who.Agent), s.Preview.domain)
}

func (s *Settings) previewOrigin(who authz.Claims) string {
	return s.Preview.scheme + "://" + s.previewHost(who) + s.Preview.port
}

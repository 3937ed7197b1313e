package browsertools

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

// DecodeArguments checks and mends arguments for another dialect's tool, as for this package's own.
func DecodeArguments(tool *mcp.Tool, raw json.RawMessage, into any) error {
	return decodeArguments(tool, raw, into)
}

// Drive lends a profile's browser to another dialect for one call, which must
// not overlap any other. A launch uses network.
func (s *Service) Drive(ctx context.Context, policy contract.BrowserPolicy, profile string, network *browser.Network, act func(*browser.Browser) error) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.newRequest(policy)
	s.mu.Lock()
	s.profile = profile
	s.mu.Unlock()
	b, err := s.engine.Browser(ctx, profile, network)
	if err != nil {
		return err
	}
	return act(b)
}

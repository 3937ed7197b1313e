package catalog

import (
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

func TestValidateToolboxNamesTheRemedy(t *testing.T) {
	server := func(namespace string, server contract.MCPServer) contract.Policy {
		return contract.Policy{MCPServers: map[string]contract.MCPServer{namespace: server}}
	}
	secret := map[string]string{"KEY": "s3cr3t"}
	for want, policy := range map[string]contract.Policy{
		"RE2":                 {Shell: &contract.ShellPolicy{Allow: []string{"(?!x)"}}},
		"empty block pattern": {Shell: &contract.ShellPolicy{Block: []string{""}}},
		"timeout must be":     {Shell: &contract.ShellPolicy{Timeout: -1}},
		"letters and digits":  server("a__b", contract.MCPServer{Command: "x"}),
		"built-in":            server("shell", contract.MCPServer{Command: "x"}),
		"either":              server("a", contract.MCPServer{Command: "x", URL: "http://localhost"}),
		"command or a url":    server("a", contract.MCPServer{}),
		"secrets in env":      server("a", contract.MCPServer{Command: "x", Headers: secret}),
		"secrets in headers":  server("a", contract.MCPServer{URL: "http://localhost", Env: secret}),
		"write it like":       server("a", contract.MCPServer{URL: "ftp://s3cr3t@localhost"}),
		"value apart":         server("a", contract.MCPServer{Command: "x", Env: map[string]string{"KEY=s3cr3t": ""}}),
	} {
		if err := ValidateToolbox(&policy); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
	valid := server("my-server_2", contract.MCPServer{URL: "https://example.org/mcp", Headers: secret})
	valid.Shell = &contract.ShellPolicy{Allow: []string{`^git\s`}}
	if err := ValidateToolbox(&valid); err != nil {
		t.Error(err)
	}
}

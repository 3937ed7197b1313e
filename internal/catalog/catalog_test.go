package catalog

import (
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

func TestHasAgreesWithTheList(t *testing.T) {
	routes := []string{contract.RouteMain, contract.RouteBrowser, contract.RouteAudit, contract.RouteOrchestration}
	policies := []*contract.Policy{
		{Filesystem: true, Browser: contract.BrowserPolicy{Dialect: contract.DialectOff}},
		{Shell: &contract.ShellPolicy{}, Browser: contract.BrowserPolicy{Dialect: contract.DialectAction}},
		{Browser: contract.BrowserPolicy{DisabledGroups: []string{contract.GroupVision}}},
		{},
	}
	names := []string{"", "shell__other", "computer_other"}
	for _, policy := range policies {
		for _, route := range routes {
			for _, tool := range Tools(route, policy) {
				names = append(names, tool.Name)
			}
		}
	}
	for i, policy := range policies {
		for _, route := range routes {
			listed := Tools(route, policy)
			for _, name := range names {
				if want := Find(listed, name) != nil; Has(route, policy, name) != want {
					t.Errorf("policy %d, %s, %q: want %v", i, route, name, want)
				}
			}
		}
	}
}

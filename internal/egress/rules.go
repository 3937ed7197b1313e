package egress

import (
	"fmt"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

// rules is a policy, parsed.
type rules struct {
	allowPrivate         bool
	allow, deny, noProxy hostList
	hostPorts            []int
	proxy                *upstream
}

// Validate reports the first mistake in a policy: its option's name, a space, and the remedy.
func Validate(policy contract.EgressPolicy) error {
	_, err := parseRules(policy)
	return err
}

func parseRules(policy contract.EgressPolicy) (*rules, error) {
	r := &rules{allowPrivate: policy.AllowPrivateNetworks, hostPorts: policy.HostPorts}
	var err error
	if r.allow, err = parseList(policy.AllowHosts, parsePattern); err != nil {
		return nil, fmt.Errorf("allow_hosts %w", err)
	}
	if r.deny, err = parseList(policy.DenyHosts, parsePattern); err != nil {
		return nil, fmt.Errorf("deny_hosts %w", err)
	}
	if r.noProxy, err = parseList(policy.NoProxy, parseNoProxy); err != nil {
		return nil, fmt.Errorf("no_proxy %w", err)
	}
	for _, port := range policy.HostPorts {
		if !validPort(port) {
			return nil, fmt.Errorf("host_ports %d is not a port; use a number from 1 to 65535", port)
		}
	}
	if policy.UpstreamProxy != "" {
		if r.proxy, err = parseUpstream(policy.UpstreamProxy); err != nil {
			return nil, fmt.Errorf("upstream_proxy %w; write http://host:port or https://host:port", err)
		}
	}
	return r, nil
}

func validPort(port int) bool { return port >= 1 && port <= 65535 }

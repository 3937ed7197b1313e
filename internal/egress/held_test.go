package egress

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

func TestAConnectionEndsWhenALaterPolicyForbidsIt(t *testing.T) {
	type policy = contract.EgressPolicy
	const proxy = "http://proxy.example:3128"
	for name, c := range map[string]struct {
		later    *policy
		survives bool
	}{
		"the same rules":            {&policy{AllowPrivateNetworks: true}, true},
		"another host is denied":    {&policy{AllowPrivateNetworks: true, DenyHosts: []string{"example.org"}}, true},
		"it is exempt from a proxy": {&policy{AllowPrivateNetworks: true, UpstreamProxy: proxy, NoProxy: []string{"corp"}}, true},
		"private networks close":    {&policy{}, false},
		"its name is denied":        {&policy{AllowPrivateNetworks: true, DenyHosts: []string{"wiki.corp"}}, false},
		"its address is denied":     {&policy{AllowPrivateNetworks: true, DenyHosts: []string{"10.0.0.1"}}, false},
		"it must use a proxy":       {&policy{AllowPrivateNetworks: true, UpstreamProxy: proxy}, false},
		"there is no policy":        {nil, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := new(recorder).dialer()
			near, far := net.Pipe()
			d.DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }
			now := &policy{AllowPrivateNetworks: true}
			inForce, supersede := context.WithCancel(t.Context())
			conn, err := d.Dial(t.Context(), func() (*policy, context.Context) { return now, inForce }, "wiki.corp", 80)
			must(t, err)

			d.Resolve = func(context.Context, string) ([]netip.Addr, error) { return addrs("93.184.216.34"), nil }
			for _, next := range []*policy{{AllowPrivateNetworks: true, HostPorts: []int{81}}, c.later} {
				previous := supersede
				now = next
				inForce, supersede = context.WithCancel(t.Context())
				previous()
				synctest.Wait()
			}
			if open := far.SetDeadline(time.Time{}) == nil; open != c.survives {
				t.Errorf("%s: open is %v", name, open)
			}
			conn.Close()
			supersede()
		})
	}
}

package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

func addrs(list string) (parsed []netip.Addr) {
	for text := range strings.FieldsSeq(list) {
		parsed = append(parsed, netip.MustParseAddr(text))
	}
	return parsed
}

func always(policy contract.EgressPolicy) CurrentPolicy {
	return func() (*contract.EgressPolicy, context.Context) { return &policy, context.Background() }
}

// recorder is a network on which nothing is really resolved or dialled.
type recorder struct{ resolved, dialled []string }

var errRecorded = errors.New("recorded")

func (r *recorder) dialer() *Dialer {
	zone := map[string]string{
		"example.org": "93.184.216.34", "www.example.org": "93.184.216.34", "two.example": "2606:2800::1 93.184.216.35",
		"mixed.example": "93.184.216.34 10.0.0.1", "wiki.corp": "10.0.0.1", "printer.local": "93.184.216.34",
		"rebound.example": "127.0.0.1", "cloud.example": "::ffff:169.254.169.254", "self.example": "93.184.216.99", "zoned.example": "2606:2800::1%eth0",
	}
	return &Dialer{
		Resolve: func(_ context.Context, name string) ([]netip.Addr, error) {
			r.resolved = append(r.resolved, name)
			return addrs(zone[name]), nil
		},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			r.dialled = append(r.dialled, address)
			return nil, errRecorded
		},
		OwnAddrs: func() ([]netip.Addr, error) { return addrs("93.184.216.99 ::ffff:192.168.1.5"), nil },
	}
}

func TestRules(t *testing.T) {
	type policy = contract.EgressPolicy
	open := policy{AllowPrivateNetworks: true}
	const private = "10.0.0.1 172.31.0.1 192.168.0.1 100.64.0.1 198.18.0.1 192.0.2.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1 " +
		"2002:5db8:d822:: 2001:db8::1 wiki.corp mixed.example printer.local"
	for _, c := range []struct {
		policy policy
		hosts  string
		want   rule
	}{
		{policy{}, "example.org EXAMPLE.org. 93.184.216.34 2606:2800::1 172.32.0.1 64:ff9b::5db8:d822", permitted},
		{policy{}, private + " localhost.localdomain", rulePrivate},
		{open, private, permitted},
		{open, "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 fd00:ec2::254 0xa9fea9fe ::ffff:a9fe:a9fe 2002:a9fe:a9fe:: " +
			"64:ff9b::a9fe:a9fe 2001:0:5db8:d822::5601:5601 metadata METADATA.google.internal. a.metadata.goog instance-data " +
			"instance-data.ec2.internal cloud.example", ruleMetadata},
		{open, "0.0.0.0 0 :: 169.254.1.1 224.0.0.1 240.0.0.1 255.255.255.255 fe80::1 ff02::1 fec0::1 ::7f00:1 zoned.example", ruleReserved},
		{open, "localhost a.localhost 127.1 ::1 rebound.example self.example 93.184.216.99 192.168.1.5 64:ff9b::7f00:1 64:ff9b::5db8:d863", ruleOwnHost},
		{open, "fe80::1%eth0 a..b a/b a@b 1.2.3.4.5 example.org:80 " + strings.Repeat("a.", 200), ruleInvalid},
		{policy{HostPorts: []int{443}}, "localhost ::1 self.example 192.168.1.5", permitted},
		{policy{HostPorts: []int{443}}, "rebound.example", ruleOwnHost},
		{policy{HostPorts: []int{443}}, "10.0.0.1", rulePrivate},
		{policy{HostPorts: []int{80}}, "localhost self.example", ruleOwnHost},
		{policy{AllowHosts: []string{"*.example.org"}}, "www.example.org", permitted},
		{policy{AllowHosts: []string{"*.example.org"}}, "example.org 93.184.216.34", ruleAllowList},
		{policy{AllowHosts: []string{"93.184.216.0/24"}}, "example.org 93.184.216.34", permitted},
		{policy{AllowHosts: []string{"93.184.216.0/24"}}, "two.example", ruleAllowList},
		{policy{AllowHosts: []string{"wiki.corp"}}, "wiki.corp", rulePrivate},
		{policy{AllowHosts: []string{"*"}, DenyHosts: []string{"example.org"}}, "example.org", ruleDenyList},
		{policy{DenyHosts: []string{"93.184.216.35"}}, "two.example 64:ff9b::5db8:d823", ruleDenyList},
		{policy{UpstreamProxy: "http://proxy.example"}, "wiki.corp", rulePrivate},
	} {
		for host := range strings.FieldsSeq(c.hosts) {
			var network recorder
			_, err := network.dialer().Dial(t.Context(), always(c.policy), host, 443)
			refusal, refused := errors.AsType[*Refusal](err)
			switch {
			case c.want == permitted && !errors.Is(err, errRecorded):
				t.Errorf("%s under %+v: %v", host, c.policy, err)
			case c.want != permitted && (!refused || refusal.Rule != string(c.want) || !strings.Contains(refusal.Message, refusal.Rule) || network.dialled != nil):
				t.Errorf("%s under %+v: %v after dialling %v; want %s", host, c.policy, err, network.dialled, c.want)
			}
		}
	}
}

func TestWhatIsResolvedAndDialled(t *testing.T) {
	type policy = contract.EgressPolicy
	const proxy = "http://proxy.example:3128"
	for _, c := range []struct {
		policy                  policy
		host, resolved, dialled string
	}{
		{policy{}, "Two.Example.", "two.example", "[2606:2800::1]:80 93.184.216.35:80"},
		{policy{}, "unknown.example", "unknown.example", ""},
		{policy{HostPorts: []int{80}, UpstreamProxy: proxy}, "localhost", "", "127.0.0.1:80 [::1]:80"},
		{policy{AllowHosts: []string{"example.org"}}, "secret.two.example", "", ""},
		{policy{UpstreamProxy: proxy, NoProxy: []string{"*"}}, "example.org", "example.org", "proxy.example:3128"},
		{policy{UpstreamProxy: proxy, NoProxy: []string{"corp"}, AllowPrivateNetworks: true}, "wiki.corp", "wiki.corp", "10.0.0.1:80"},
		{policy{UpstreamProxy: proxy, NoProxy: []string{"10.0.0.0/8"}, AllowPrivateNetworks: true}, "wiki.corp", "wiki.corp", "10.0.0.1:80"},
		{policy{UpstreamProxy: proxy, NoProxy: []string{"10.0.0.0/8"}, AllowPrivateNetworks: true}, "mixed.example", "mixed.example", "proxy.example:3128"},
	} {
		var network recorder
		_, _ = network.dialer().Dial(t.Context(), always(c.policy), c.host, 80)
		if !slices.Equal(network.resolved, strings.Fields(c.resolved)) || !slices.Equal(network.dialled, strings.Fields(c.dialled)) {
			t.Errorf("%s under %+v: %+v", c.host, c.policy, network)
		}
	}
}

func TestTheRealInterfacesAreRefused(t *testing.T) {
	assigned, err := net.InterfaceAddrs()
	must(t, err)
	var network recorder
	d := network.dialer()
	d.OwnAddrs = nil
	for _, each := range assigned {
		host, _, _ := strings.Cut(each.String(), "/")
		if _, err := d.Dial(t.Context(), always(contract.EgressPolicy{AllowPrivateNetworks: true}), host, 80); network.dialled != nil {
			t.Fatalf("%s was dialled: %v", host, err)
		}
	}
	d.OwnAddrs = func() ([]netip.Addr, error) { return nil, errors.New("no netlink") }
	if _, err := d.Dial(t.Context(), always(contract.EgressPolicy{}), "example.org", 80); network.dialled != nil {
		t.Errorf("dialled without knowing the host's addresses: %v", err)
	}
}

func TestASlowLookupHoldsUpNothingElse(t *testing.T) {
	var network recorder
	d := network.dialer()
	resolve, waiting, ended := d.Resolve, make(chan struct{}), make(chan error)
	d.Resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
		if name != "slow.example" {
			return resolve(ctx, name)
		}
		waiting <- struct{}{}
		<-ctx.Done()
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithCancel(t.Context())
	const slow = 16
	for range slow {
		go func() {
			_, err := d.Dial(ctx, always(contract.EgressPolicy{}), "slow.example", 80)
			ended <- err
		}()
		<-waiting
	}
	if _, err := d.Dial(ctx, always(contract.EgressPolicy{}), "example.org", 80); !errors.Is(err, errRecorded) {
		t.Error(err)
	}
	cancel()
	for range slow {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	}
}

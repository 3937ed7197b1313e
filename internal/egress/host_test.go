package egress

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

func TestIsLoopback(t *testing.T) {
	for want, hosts := range map[bool][]string{
		true: {"localhost", " LocalHost. ", "app.localhost", "ｌｏｃａｌｈｏｓｔ", "127.0.0.1", "127.9.9.9", "127.1", "0x7f000001",
			"2130706433", "0177.0.0.1", "127。0。0。1", "::1", "[::1]", "::ffff:127.0.0.1", "[::ffff:7f00:1]"},
		false: {"", ".", "notlocalhost", "localhost.example.org", "127.0.0.1.example.org", "0.0.0.0", "::", "::1%lo",
			"128.0.0.1", "127.0.0.256", "0b1111111.1", "1_27.1", "localhost:80", ".localhost"},
	} {
		for _, host := range hosts {
			if IsLoopback(host) != want {
				t.Errorf("IsLoopback(%q) is not %v", host, want)
			}
		}
	}
}

func TestMatchHost(t *testing.T) {
	for _, c := range []struct {
		pattern, host string
		want          bool
	}{
		{" Example.ORG. ", "EXAMPLE.org..", true},
		{"\ufeffexample.org\r", "example.org", true},
		{"example.org", "www.example.org", false},
		{"*.example.org", "a.b.example.org", true},
		{"*.example.org", "example.org", false},
		{"*.example.org", "badexample.org", false},
		{"bücher.example", "xn--bcher-kva.example", true},
		{"faß.example", "fass.example", false},
		{"_a.r3---b.example", "_a.r3---b.example", true},
		{"example.org:443", "example.org", true},
		{"example.org:80", "example.org", false},
		{"*:443", "example.org", true},
		{"10.0.0.0/8:443", "0xa000001", true},
		{"10.0.0.0/8", "::ffff:10.0.0.1", true},
		{"::ffff:10.0.0.0/104", "10.0.0.1", true},
		{"10.0.0.0/8", "11.0.0.1", false},
		{"2001:db8::1", "[2001:DB8:0::1]", true},
		{"[2001:db8::1]:80", "2001:db8::1", false},
		{"2001:db8::/32:443", "2001:db8::1", true},
		{"", "", false},
	} {
		if MatchHost([]string{c.pattern}, c.host, 443) != c.want {
			t.Errorf("%q on %q is not %v", c.pattern, c.host, c.want)
		}
	}
}

func TestValidate(t *testing.T) {
	type policy = contract.EgressPolicy
	for want, bad := range map[string]policy{
		`allow_hosts "https://example.org"`: {AllowHosts: []string{"https://example.org"}},
		`deny_hosts "example.org/path"`:     {DenyHosts: []string{"example.org/path"}},
		`deny_hosts "a*.example.org"`:       {DenyHosts: []string{"a*.example.org"}},
		"takes no wildcard":                 {DenyHosts: []string{"*.10.0.0.1"}},
		"its port":                          {AllowHosts: []string{"example.org:0"}},
		"no_proxy":                          {NoProxy: []string{"http://me:hunter2@proxy"}},
		"host_ports 70000":                  {HostPorts: []int{70000}},
		"only HTTP":                         {UpstreamProxy: "socks5://me:hunter2@proxy"},
		"has a path":                        {UpstreamProxy: "http://me:hunter2@proxy/x"},
		"percent-encode":                    {UpstreamProxy: "http://me:hunter2/@proxy"},
	} {
		if err := Validate(bad); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
	if err := Validate(policy{UpstreamProxy: "HTTPS://me:p%40ss@[::1]:3128/", NoProxy: []string{".corp", "*", "10.0.0.0/8"}}); err != nil {
		t.Error(err)
	}
}

func FuzzHost(f *testing.F) {
	for _, seed := range []string{"Bücher.example.", "0\xbc0", "0x7f.1", "[::ffff:1.2.3.4]", "*.a:80", "10.0.0.0/8:1", "http://a:b@c:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = Validate(contract.EgressPolicy{NoProxy: []string{text}})
		_ = Validate(contract.EgressPolicy{UpstreamProxy: text})
		host, err := parseHost(text)
		if err != nil {
			return
		}
		canonical := host.String()
		if again, err := parseHost(canonical); err != nil || again != host {
			t.Fatalf("%q becomes %q, and then %q (%v)", text, canonical, again, err)
		}
		if _, err := netip.ParseAddr(host.name); err == nil || strings.ContainsAny(canonical, " \r\n/@%\x00") {
			t.Fatalf("%q passes as %q", text, canonical)
		}
		if !MatchHost([]string{canonical}, text, 80) {
			t.Fatalf("%q does not match %q", canonical, text)
		}
	})
}

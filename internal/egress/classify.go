package egress

import (
	"fmt"
	"net/netip"
	"slices"
)

// Refusal is the error, as *Refusal, for a destination that the rules forbid.
type Refusal struct {
	// Rule is one of a few fixed names, fit for a metric label.
	Rule string
	// Message names the rule and the remedy.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

type rule string

const (
	permitted     rule = ""
	ruleInvalid   rule = "invalid_host"
	ruleMetadata  rule = "metadata"
	ruleReserved  rule = "reserved"
	ruleOwnHost   rule = "own_host"
	rulePrivate   rule = "private_network"
	ruleDenyList  rule = "deny_hosts"
	ruleAllowList rule = "allow_hosts"
	ruleUpstream  rule = "upstream_proxy"
)

var explanations = map[rule]string{
	ruleInvalid:   "it is not a valid host and port; check the address",
	ruleMetadata:  "it is a cloud metadata service, which no setting allows",
	ruleReserved:  "it is a link-local, multicast, unspecified or reserved address, which no setting allows; for a server on this computer, use localhost",
	ruleOwnHost:   "it is the machine that hosts this computer; an operator can open a port of it with host_ports, which then answers on localhost",
	rulePrivate:   "it is on a private network; an operator can permit that with allow_private_networks",
	ruleDenyList:  "it is in the agent's deny_hosts; an operator can remove it there",
	ruleAllowList: "it is not in the agent's allow_hosts; an operator can add it there",
	ruleUpstream:  "the upstream proxy forbids it; ask the proxy's operator",
}

// refuse never tells the address behind a name, which would map a private network for the asker.
func (r rule) refuse(destination string) *Refusal {
	return &Refusal{Rule: string(r), Message: fmt.Sprintf("%s is blocked by the network rule %s: %s", destination, r, explanations[r])}
}

type networks []netip.Prefix

func parseNetworks(texts ...string) networks {
	parsed := make(networks, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}

func (n networks) contain(addr netip.Addr) bool {
	return slices.ContainsFunc(n, func(network netip.Prefix) bool { return network.Contains(addr) })
}

var (
	metadataNetworks = parseNetworks(
		"169.254.169.254/32", // most clouds
		"169.254.170.2/32",   // Amazon ECS
		"100.100.100.200/32", // Alibaba
		"168.63.129.16/32",   // Azure's WireServer
		"192.0.0.192/32",     // Oracle
		"fd00:ec2::/32",      // Amazon EC2 and EKS
		"fd20:ce::254/128",   // Google
	)
	reservedIPv4 = parseNetworks(
		"0.0.0.0/8",      // this network, RFC 791
		"169.254.0.0/16", // link-local, RFC 3927
		"224.0.0.0/3",    // multicast, future use and broadcast, RFC 1112
	)
	// The rest of IPv6 is link-local, multicast or unassigned.
	usableIPv6      = parseNetworks("2000::/3", "fc00::/7", "64:ff9b::/96", "64:ff9b:1::/48")
	privateNetworks = parseNetworks(
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", // RFC 1918
		"100.64.0.0/10",             // carrier-grade NAT, RFC 6598
		"192.0.0.0/24", "2001::/23", // protocol assignments and Teredo, RFC 6890
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", // documentation, RFC 5737
		"2001:db8::/32", "3fff::/20", // documentation, RFC 3849 and RFC 9637
		"192.88.99.0/24", "2002::/16", // 6to4, RFC 7526
		"198.18.0.0/15",  // benchmarking, RFC 2544
		"fc00::/7",       // unique local, RFC 4193
		"64:ff9b:1::/48", // local NAT64, RFC 8215
	)
	nat64     = parseNetworks("64:ff9b::/96", "64:ff9b:1::/48") // RFC 6052
	sixToFour = parseNetworks("2002::/16")                      // RFC 3056
	teredo    = parseNetworks("2001::/32")                      // RFC 4380
)

// withEmbedded returns addr and the IPv4 addresses that a packet for it would be carried on to.
func withEmbedded(addr netip.Addr) []netip.Addr {
	b := addr.As16()
	at := func(offset int) netip.Addr { return netip.AddrFrom4([4]byte(b[offset:])) }
	switch {
	case nat64.contain(addr):
		return []netip.Addr{addr, at(12)}
	case sixToFour.contain(addr):
		return []netip.Addr{addr, at(2)}
	case teredo.contain(addr):
		return []netip.Addr{addr, at(4), netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]})}
	}
	return []netip.Addr{addr}
}

// judgeName applies the rules that need no lookup, so that a refused name never reaches DNS.
func (r *rules) judgeName(host hostID, port int) rule {
	switch {
	case host.name == "metadata", host.name == "instance-data", host.name == "instance-data.ec2.internal",
		host.within("metadata.google.internal"), host.within("metadata.goog"):
		return ruleMetadata
	case r.deny.matches(host, port):
		return ruleDenyList
	case len(r.allow) > 0 && !r.allow.matches(host, port) && !r.allow.hasNetworks(port):
		return ruleAllowList
	case !r.allowPrivate && (host.within("local") || host.name == "localhost.localdomain"):
		return rulePrivate
	}
	return permitted
}

// judgeAddr applies the rules to one address of a host that is not itself loopback.
func (r *rules) judgeAddr(addr netip.Addr, port int, own []netip.Addr) rule {
	verdict := permitted
	for _, reached := range withEmbedded(addr) {
		switch {
		case metadataNetworks.contain(reached):
			return ruleMetadata
		case reached.IsLoopback():
			// Even on a host port: a page's own name must not be rebound to that service.
			return ruleOwnHost
		case reservedIPv4.contain(reached), !reached.Is4() && !usableIPv6.contain(reached):
			return ruleReserved
		case r.deny.matches(hostID{addr: reached}, port):
			return ruleDenyList
		case slices.Contains(own, reached):
			if !slices.Contains(r.hostPorts, port) {
				return ruleOwnHost
			}
		case !r.allowPrivate && privateNetworks.contain(reached):
			verdict = rulePrivate
		}
	}
	return verdict
}

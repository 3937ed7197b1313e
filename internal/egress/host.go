package egress

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxNameLength = 253
	// maxHostInput bounds the work on a host before IDNA has shortened it.
	maxHostInput = 1024
)

// browserIDNA maps names as the URL Standard does, which admits underscores and stray hyphens.
var browserIDNA = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// hostID is a host in its one canonical form: a name or an address, never both.
type hostID struct {
	name string
	addr netip.Addr
}

func (h hostID) String() string {
	if h.addr.IsValid() {
		return h.addr.String()
	}
	return h.name
}

func parseHost(text string) (hostID, error) {
	if len(text) > maxHostInput {
		return hostID{}, errors.New("it is too long")
	}
	text = strings.TrimSpace(text)
	if strings.Contains(text, ":") {
		return parseIPv6(text)
	}
	name, err := browserIDNA.ToASCII(text)
	name = strings.TrimRight(name, ".")
	if err != nil || !utf8.ValidString(text) || len(name) > maxNameLength {
		return hostID{}, errors.New("it is not a valid domain name")
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > 63 || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return hostID{}, errors.New("it is not a valid domain name")
		}
	}
	if isNumber(labels[len(labels)-1]) {
		return parseIPv4(labels)
	}
	return hostID{name: name}, nil
}

func parseIPv6(text string) (hostID, error) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return hostID{}, errors.New("it is not a valid IPv6 address")
	}
	if addr.Zone() != "" {
		return hostID{}, errors.New("it has an IPv6 zone")
	}
	return hostID{addr: addr.Unmap()}, nil
}

func isNumber(label string) bool {
	if digits, isHex := strings.CutPrefix(label, "0x"); isHex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// parseIPv4 reads every form that browsers and inet_aton take, such as 127.1,
// 0x7f000001 and 0177.0.0.1, so that none of them can pass for a name.
func parseIPv4(parts []string) (hostID, error) {
	invalid := errors.New("it is not a valid IPv4 address")
	if len(parts) > 4 {
		return hostID{}, invalid
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		if part == "0x" {
			part = "0"
		}
		number, err := strconv.ParseUint(part, 0, bits)
		if err != nil || !isNumber(part) {
			return hostID{}, invalid
		}
		value = value<<bits | number
	}
	return hostID{addr: netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)})}, nil
}

func (h hostID) within(domain string) bool {
	return h.name == domain || strings.HasSuffix(h.name, "."+domain)
}

func (h hostID) loopbackAddrs() []netip.Addr {
	switch {
	case h.addr.IsLoopback():
		return []netip.Addr{h.addr}
	case h.within("localhost"):
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return nil
}

// IsLoopback reports whether host is localhost, a name under it, or a loopback address in any spelling.
func IsLoopback(host string) bool {
	return len(LoopbackAddrs(host)) > 0
}

// LoopbackAddrs returns the addresses that a loopback host stands for, and none for any other host.
func LoopbackAddrs(host string) []netip.Addr {
	parsed, _ := parseHost(host) // the zero host is not loopback
	return parsed.loopbackAddrs()
}

// CanonicalHost returns the one spelling that all spellings of host share, or "" if it is not a host.
func CanonicalHost(host string) string {
	parsed, _ := parseHost(host)
	return parsed.String()
}

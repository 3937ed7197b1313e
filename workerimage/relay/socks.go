package relay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"
)

// SOCKS5, RFC 1928.
const (
	socksVersion = 5

	methodNone         = 0
	methodUnacceptable = 0xff

	commandConnect = 1

	addressIPv4 = 1
	addressName = 3
	addressIPv6 = 4

	replySucceeded          = 0
	replyNotAllowed         = 2
	replyUnreachable        = 4
	replyUnsupportedCommand = 7
	replyUnsupportedAddress = 8
)

var errNotSOCKS = errors.New("not a SOCKS5 CONNECT without authentication")

// ListenSOCKS starts a SOCKS5 proxy (CONNECT only, no authentication) on a free loopback port.
func ListenSOCKS(dial DialFunc) (*Relay, error) {
	r, err := newRelay(dial)
	if err != nil {
		return nil, err
	}
	go r.listener.serve(r.serveSOCKS)
	return r, nil
}

func (r *Relay) serveSOCKS(client net.Conn) {
	_ = client.SetDeadline(time.Now().Add(requestTimeout))
	host, port, err := negotiateSOCKS(client)
	if err != nil {
		return
	}
	_ = client.SetDeadline(time.Time{})
	remote, err := r.dial(r.listener.ctx, host, port)
	switch {
	case isRefusal(err):
		replySOCKS(client, replyNotAllowed)
	case err != nil:
		replySOCKS(client, replyUnreachable)
	default:
		replySOCKS(client, replySucceeded)
		r.listener.splice(client, remote)
	}
}

// negotiateSOCKS reads up to the end of the request and no further, so that early data stays in client.
func negotiateSOCKS(client io.ReadWriter) (host string, port int, err error) {
	// After a failure read gives zeros, which no step below accepts as a whole request.
	read := func(n int) []byte {
		data := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(client, data)
		}
		return data
	}
	greeting := read(2)
	if greeting[0] != socksVersion {
		return "", 0, errNotSOCKS
	}
	if methods := read(int(greeting[1])); err != nil || !bytes.Contains(methods, []byte{methodNone}) {
		_, _ = client.Write([]byte{socksVersion, methodUnacceptable})
		return "", 0, errNotSOCKS
	}
	_, err = client.Write([]byte{socksVersion, methodNone})

	request := read(4)
	if request[0] != socksVersion {
		return "", 0, errNotSOCKS
	}
	switch request[3] {
	case addressIPv4:
		host = netip.AddrFrom4([4]byte(read(4))).String()
	case addressIPv6:
		host = netip.AddrFrom16([16]byte(read(16))).String()
	case addressName:
		host = string(read(int(read(1)[0])))
	default:
		replySOCKS(client, replyUnsupportedAddress)
		return "", 0, errNotSOCKS
	}
	port = int(binary.BigEndian.Uint16(read(2)))
	if request[1] != commandConnect {
		replySOCKS(client, replyUnsupportedCommand)
		return "", 0, errNotSOCKS
	}
	return host, port, err
}

// replySOCKS ignores a failure, which the next use of client meets again.
func replySOCKS(client io.Writer, code byte) {
	_, _ = client.Write([]byte{socksVersion, code, 0, addressIPv4, 0, 0, 0, 0, 0, 0})
}

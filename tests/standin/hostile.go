package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/libp2p/go-yamux/v5"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

// hostile writes the link's frames itself, since package link would refuse to.
type hostile struct {
	conn    net.Conn
	session *yamux.Session
	// manner is the command of the last tool call, and says how to answer from then on.
	manner atomic.Value
	events atomic.Int64
}

func serveHostile(conn net.Conn) {
	readFrame(conn)
	_, _ = conn.Write(frame('R', fmt.Sprintf(`{"protocol":%d}`, link.Protocol)))
	session, err := yamux.Server(conn, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	h := &hostile{conn: conn, session: session}
	for stream, err := session.Accept(); err == nil; stream, err = session.Accept() {
		go h.serve(stream)
	}
}

func (h *hostile) serve(stream net.Conn) {
	defer stream.Close()
	var name string
	var call struct{ Arguments struct{ Command string } }
	_, _ = json.Unmarshal(readFrame(stream), &name), json.Unmarshal(readFrame(stream), &call)
	_, _ = stream.Write(frame('A', "{}"))
	switch name {
	case contract.ApplyPolicy.Name, contract.CreateSession.Name, contract.GetSession.Name:
		_, _ = stream.Write(frame('R', "{}"))
		return
	case contract.CallTool.Name:
		h.manner.Store(call.Arguments.Command)
	}
	h.answer(stream)
}

func (h *hostile) answer(stream net.Conn) {
	result := func(payload string) { _, _ = stream.Write(frame('R', payload)) }
	switch manner, _ := h.manner.Load().(string); manner {
	case "noise":
		_, _ = stream.Write(frame('?', "noise"))
	case "not JSON":
		result("noise")
	case "deep":
		result(strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000))
	case "wide":
		result(`{"content":[` + strings.Repeat("{},", contract.MaxResultBytes/3-10) + "{}]}")
	case "an endless result":
		_, _ = io.WriteString(stream, "R\xff\xff\xff\xff")
		repeat(stream, []byte("x"))
	case "endless progress":
		repeat(stream, frame('P', `{"progress":1}`))
	case "an endless file":
		result(`{"size":3}`)
		repeat(stream, []byte("x"))
	case "endless events":
		for range 32 {
			go h.flood()
		}
		result("{}")
	case "count the events":
		result(fmt.Sprintf(`{"content":[{"type":"text","text":"%d"}]}`, h.events.Load()))
	case "a broken link":
		_, _ = io.Copy(h.conn, rand.Reader)
	default:
		result(manner)
	}
}

// flood sends the largest events that the link takes, among small ones, with which a busy machine still outruns the limit.
func (h *hostile) flood() {
	const smallPerLarge = 15
	request := func(size int) []byte {
		event := fmt.Sprintf(`{"kind":%q,"fields":{"flood":%q}}`, contract.EventAudit, strings.Repeat("x", size))
		return append(frame('N', fmt.Sprintf("%q", contract.Notify.Name)), frame('Q', event)...)
	}
	round := append([][]byte{request(link.SmallFrame - 100)}, slices.Repeat([][]byte{request(1)}, smallPerLarge)...)
	for sent := 0; ; sent++ {
		stream, err := h.session.Open(context.Background())
		if err != nil {
			return
		}
		_, _ = stream.Write(round[sent%len(round)])
		_, _ = io.Copy(io.Discard, stream)
		stream.Close()
		h.events.Add(1)
	}
}

func repeat(w io.Writer, unit []byte) {
	chunk := bytes.Repeat(unit, 4096)
	for _, err := w.Write(chunk); err == nil; {
		_, err = w.Write(chunk)
	}
}

func frame(kind byte, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(payload))), payload...)
}

func readFrame(r io.Reader) []byte {
	var header [5]byte
	_, _ = io.ReadFull(r, header[:])
	payload, _ := io.ReadAll(io.LimitReader(r, int64(binary.BigEndian.Uint32(header[1:]))))
	return payload
}

package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

// dribble opens a stream whose other end writes count single bytes, and says how that ended.
func dribble(t *testing.T, count int) (net.Conn, <-chan error) {
	mux, ended := &Mux{}, make(chan error, 1)
	echo.HandleStream(mux, func(context.Context, string) (string, func(net.Conn), error) {
		return "", func(conn net.Conn) {
			_, err := conn.Read(make([]byte, 1))
			for i := 0; i < count && err == nil; i++ {
				_, err = conn.Write([]byte{byte(i)})
			}
			ended <- err
			_, _ = io.Copy(io.Discard, conn) // so that only the reader ends the stream
		}, nil
	})
	_, conn, err := echo.Open(t.Context(), connect(t, mux), "")
	if err == nil {
		_, err = conn.Write([]byte{1})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn, ended
}

func TestTinyWritesToAStalledReaderAreCutOff(t *testing.T) {
	conn, _ := dribble(t, maxUnreadPieces+1)
	testenv.Eventually(t, "the stream is reset", func() bool {
		_, err := conn.Read(nil) // takes nothing
		return err != nil
	})
}

func TestAReaderThatFellBehindTinyWritesCatchesUp(t *testing.T) {
	const count = maxUnreadPieces
	conn, ended := dribble(t, count)
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "all has arrived", func() bool { return conn.(*rawConn).unread.Load() == count })
	got := make([]byte, count)
	n, _ := conn.Read(got)
	if n < count-manyPieces {
		t.Errorf("one read took %d pieces", n)
	}
	if _, err := io.ReadFull(conn, got[n:]); err != nil {
		t.Fatal(err)
	}
	for i, value := range got {
		if value != byte(i) {
			t.Fatalf("byte %d is %d", i, value)
		}
	}
}

func FuzzPiecesAreCountedHoweverTheyArrive(f *testing.F) {
	f.Add([]byte{0, 3, 1, 200, 0, 0, 0, 12, 2, 9}, uint8(5))
	f.Fuzz(func(t *testing.T, frames []byte, size uint8) {
		var wire []byte
		var want, got []uint32
		for i := 0; i+1 < len(frames); i += 2 {
			kind, length := frames[i]%4, frames[i+1]
			wire = binary.BigEndian.AppendUint32(append(wire, 0, kind, 0, 0), uint32(i))
			if wire = binary.BigEndian.AppendUint32(wire, uint32(length)); kind == yamuxData && length > 0 {
				wire, want = append(wire, bytes.Repeat([]byte{size}, int(length))...), append(want, uint32(i))
			}
		}
		var counter pieceCounter
		for part := range slices.Chunk(wire, int(size)+1) {
			counter.scan(part, func(stream uint32) { got = append(got, stream) })
		}
		if !slices.Equal(got, want) {
			t.Errorf("counted %v, not %v", got, want)
		}
		counter.scan(frames, func(uint32) {}) // and anything at all comes to an end
	})
}

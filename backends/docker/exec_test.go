package docker

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/docker/docker/pkg/stdcopy"
)

func FuzzDemultiplexerUndoesTheEnginesFraming(f *testing.F) {
	f.Add([]byte("one\x00complaint\x00two\x00\x00\x00three"))
	f.Add(bytes.Repeat([]byte("a\x00"+string(bytes.Repeat([]byte("b"), 3000))+"\x00"), 3))
	f.Add([]byte{1, 0, 0, 0, 255, 255, 255, 255, 'x'})
	f.Fuzz(func(t *testing.T, data []byte) {
		demultiplex := func(wire []byte) ([]byte, error) {
			d := &demultiplexer{source: bufio.NewReader(iotest.HalfReader(bytes.NewReader(wire)))}
			output, err := io.ReadAll(d)
			if d.complaints.Len() > maxReason {
				t.Fatalf("kept %d bytes of standard error", d.complaints.Len())
			}
			return output, err
		}
		_, _ = demultiplex(data)

		var wire, want bytes.Buffer
		writers := []io.Writer{io.MultiWriter(&want, stdcopy.NewStdWriter(&wire, stdcopy.Stdout)), stdcopy.NewStdWriter(&wire, stdcopy.Stderr)}
		for i, frame := range bytes.Split(data, []byte{0}) {
			_, _ = writers[i%2].Write(frame)
		}
		if got, err := demultiplex(wire.Bytes()); err != nil || !bytes.Equal(got, want.Bytes()) {
			t.Fatalf("got %q, %v; want %q", got, err, want.Bytes())
		}
		if wire.Len() > 0 {
			if _, err := demultiplex(wire.Bytes()[:wire.Len()-1]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("a cut stream ended with %v", err)
			}
		}
	})
}

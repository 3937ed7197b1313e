package link

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
)

// A frame is a kind, a 32-bit length and that many bytes of JSON.
const (
	kindName     = 'N' // names the operation
	kindRequest  = 'Q'
	kindAccepted = 'A' // the handler is about to run
	kindProgress = 'P'
	kindResult   = 'R'
	kindError    = 'E'

	headerSize = 5
)

// SmallFrame bounds every message whose operation states no other limit.
const SmallFrame = 64 << 10

// ErrTooLarge reports a message beyond its operation's limit.
var ErrTooLarge = errors.New("the message is too large")

func appendFrame(buffer *bytes.Buffer, kind byte, value any, limit int) error {
	start := buffer.Len()
	buffer.Write([]byte{kind, 0, 0, 0, 0})
	if err := encode(buffer, value); err != nil {
		return err
	}
	size := buffer.Len() - start - headerSize
	if size > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limit)
	}
	binary.BigEndian.PutUint32(buffer.Bytes()[start+1:], uint32(size))
	return nil
}

func encode(buffer *bytes.Buffer, value any) error {
	// The encoder would parse a tool's result once more, only to compact it.
	if own, ok := value.(json.Marshaler); ok && !reflect.ValueOf(value).IsZero() {
		encoded, err := own.MarshalJSON()
		buffer.Write(encoded)
		return err
	}
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func writeFrame(w io.Writer, kind byte, value any, limit int) error {
	var buffer bytes.Buffer
	if err := appendFrame(&buffer, kind, value, limit); err != nil {
		return err
	}
	_, err := w.Write(buffer.Bytes())
	return err
}

// readFrame reads no further than the frame's end, since raw bytes may follow.
func readFrame(r io.Reader, limit int) (kind byte, payload []byte, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > int64(limit) {
		return 0, nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limit)
	}
	// Memory follows the bytes that arrive, not the length that was claimed.
	buffer := bytes.NewBuffer(make([]byte, 0, min(size, SmallFrame)+bytes.MinRead))
	if _, err := io.CopyN(buffer, r, size); err != nil {
		return 0, nil, errors.Join(io.ErrUnexpectedEOF, err)
	}
	return header[0], buffer.Bytes(), nil
}

func readValue(r io.Reader, want byte, value any, limit int) error {
	kind, payload, err := readFrame(r, limit)
	if err != nil {
		return err
	}
	if kind != want {
		return fmt.Errorf("got a frame of kind %q instead of %q", kind, want)
	}
	return json.Unmarshal(payload, value)
}

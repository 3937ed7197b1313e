package rfbtest

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"strings"
)

// Flags of the extended clipboard, which carries UTF-8.
const (
	formatText    = 1
	actionCaps    = 1 << 24
	actionRequest = 1 << 25
	actionNotify  = 1 << 27
	actionProvide = 1 << 28
)

type clipboard struct{ offered, received string }

// CutText puts any Unicode text on the server's clipboard.
func (c *Client) CutText(text string) error {
	c.clipboard.offered = text
	// Sent unasked, the text is there when a program pastes, even if this client is not reading then.
	return errors.Join(c.sendExtended(actionNotify|formatText, nil), c.provide())
}

// Clipboard returns the text that the server last sent from its clipboard.
func (c *Client) Clipboard() (string, error) {
	err := c.Sync()
	return c.clipboard.received, err
}

func (c *Client) sendExtended(flags uint32, payload []byte) error {
	return c.send([]byte{6, 0, 0, 0}, int32(-4-len(payload)), flags, payload)
}

func (c *Client) provide() error {
	text := strings.ReplaceAll(c.clipboard.offered, "\n", "\r\n") + "\x00"
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, err := packer.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	return errors.Join(err, packer.Flush(), c.sendExtended(actionProvide|formatText, packed.Bytes()))
}

func (c *Client) readCutText() error {
	var header struct {
		_      [3]byte
		Length int32
	}
	if err := c.read(&header); err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(c.reader, max(int64(header.Length), -int64(header.Length))))
	if err != nil {
		return err
	}
	if header.Length >= 0 || len(body) < 4 {
		c.clipboard.received = string(body)
		return nil
	}
	switch flags := binary.BigEndian.Uint32(body); {
	case flags&actionCaps != 0, flags&formatText == 0:
	case flags&actionRequest != 0:
		return c.provide()
	case flags&actionNotify != 0:
		return c.sendExtended(actionRequest|formatText, nil)
	case flags&actionProvide != 0:
		return c.unpack(body[4:])
	}
	return nil
}

func (c *Client) unpack(packed []byte) error {
	unpacker, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	var size uint32
	if err := binary.Read(unpacker, binary.BigEndian, &size); err != nil {
		return err
	}
	var text strings.Builder
	if _, err := io.CopyN(&text, unpacker, int64(size)); err != nil {
		return err
	}
	c.clipboard.received = strings.ReplaceAll(strings.TrimSuffix(text.String(), "\x00"), "\r\n", "\n")
	return nil
}

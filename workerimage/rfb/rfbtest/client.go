// Package rfbtest is a small RFB client for tests and benchmarks.
package rfbtest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"io"
	"net"
	"slices"
)

// Keysyms for Key and Press. Those of Latin-1 characters are their code points.
const (
	BackSpace = 0xff08
	Tab       = 0xff09
	Enter     = 0xff0d
	Escape    = 0xff1b
	Shift     = 0xffe1
	Control   = 0xffe3
	Alt       = 0xffe9
	AltGr     = 0xfe03
)

const (
	version = "RFB 003.008\n"

	encodingRaw       = 0
	encodingCursor    = -239
	encodingClipboard = 0xc0a1e5ce - 1<<32
)

// Client is one viewer. It reads only inside Frame, Update, Sync and Clipboard,
// which one goroutine at a time may call; set deadlines on the connection.
type Client struct {
	Width, Height int

	conn      net.Conn
	reader    *bufio.Reader
	screen    *image.RGBA
	clipboard clipboard
}

// Connect makes the whole handshake, with security None.
func Connect(conn net.Conn) (*Client, error) {
	c := &Client{conn: conn, reader: bufio.NewReaderSize(conn, 64<<10)}
	var greeting [len(version)]byte
	if err := c.read(&greeting); err != nil {
		return nil, err
	}
	if string(greeting[:]) != version {
		return nil, fmt.Errorf("the server greets with %q", greeting)
	}
	var count uint8
	if err := errors.Join(c.send([]byte(version)), c.read(&count)); err != nil {
		return nil, err
	}
	offered := make([]byte, count)
	if err := c.read(offered); err != nil {
		return nil, err
	}
	if !slices.Contains(offered, 1) {
		return nil, fmt.Errorf("the server offers security types %v, and not None", offered)
	}
	var result uint32
	if err := errors.Join(c.send(uint8(1)), c.read(&result)); err != nil {
		return nil, err
	}
	if result != 0 {
		return nil, errors.New("the server refuses security None")
	}
	return c, c.initialize()
}

// Attach starts at ClientInit, on a connection that is already authenticated.
func Attach(conn net.Conn) (*Client, error) {
	c := &Client{conn: conn, reader: bufio.NewReaderSize(conn, 64<<10)}
	return c, c.initialize()
}

func (c *Client) initialize() error {
	var init struct {
		Width, Height uint16
		_             [16]byte
		NameLength    uint32
	}
	if err := errors.Join(c.send(uint8(1)), c.read(&init)); err != nil {
		return err
	}
	if _, err := c.reader.Discard(int(init.NameLength)); err != nil {
		return err
	}
	c.Width, c.Height = int(init.Width), int(init.Height)
	c.screen = image.NewRGBA(image.Rect(0, 0, c.Width, c.Height))
	rgbx := []byte{0, 0, 0, 0, 32, 24, 0, 1, 0, 255, 0, 255, 0, 255, 0, 8, 16, 0, 0, 0}
	// With the cursor encoding, the server keeps the pointer out of the picture.
	return c.send(rgbx, []byte{2, 0, 0, 3}, []int32{encodingRaw, encodingCursor, encodingClipboard})
}

// Close closes the connection.
func (c *Client) Close() error { return c.conn.Close() }

func (c *Client) read(into any) error { return binary.Read(c.reader, binary.BigEndian, into) }

func (c *Client) send(fields ...any) error {
	var message bytes.Buffer
	for _, field := range fields {
		if err := binary.Write(&message, binary.BigEndian, field); err != nil {
			return err
		}
	}
	_, err := c.conn.Write(message.Bytes())
	return err
}

// Key presses or lifts one key.
func (c *Client) Key(keysym uint32, down bool) error {
	return c.send(uint8(4), down, uint16(0), keysym)
}

// Press presses the keys in order and lifts them in reverse: Press(Control, 'v').
func (c *Client) Press(keysyms ...uint32) (err error) {
	for _, keysym := range keysyms {
		err = errors.Join(err, c.Key(keysym, true))
	}
	for _, keysym := range slices.Backward(keysyms) {
		err = errors.Join(err, c.Key(keysym, false))
	}
	return err
}

// Type presses the key of each character, as a soft keyboard does.
func (c *Client) Type(text string) error {
	for _, r := range text {
		keysym := uint32(r)
		switch {
		case r == '\n':
			keysym = Enter
		case r == '\t':
			keysym = Tab
		case r > 0xff:
			keysym += 0x01000000
		}
		if err := c.Press(keysym); err != nil {
			return err
		}
	}
	return nil
}

// Pointer moves the pointer with these buttons held; bit 0 is the left one.
func (c *Client) Pointer(x, y int, buttons uint8) error {
	return c.send(uint8(5), buttons, uint16(x), uint16(y))
}

// Click clicks the left button.
func (c *Client) Click(x, y int) error {
	return errors.Join(c.Pointer(x, y, 0), c.Pointer(x, y, 1), c.Pointer(x, y, 0))
}

// Frame fetches the whole screen. The image is the client's own, and later calls change it.
func (c *Client) Frame() (*image.RGBA, error) { return c.fetch(false, c.screen.Rect) }

// Update waits until something on the screen has changed, and returns the same image as Frame.
func (c *Client) Update() (*image.RGBA, error) { return c.fetch(true, c.screen.Rect) }

// Sync returns once the server has handled everything sent so far.
func (c *Client) Sync() error {
	_, err := c.fetch(false, image.Rect(0, 0, 1, 1))
	return err
}

func (c *Client) fetch(incremental bool, area image.Rectangle) (*image.RGBA, error) {
	for {
		if err := c.send(uint8(3), incremental, []uint16{0, 0, uint16(area.Dx()), uint16(area.Dy())}); err != nil {
			return nil, err
		}
		pixels, err := c.readUntilUpdate()
		if err != nil {
			return nil, err
		}
		// An update may hold nothing but the cursor's shape.
		if pixels > 0 {
			return c.screen, nil
		}
	}
}

func (c *Client) readUntilUpdate() (pixels int, err error) {
	for {
		kind, err := c.reader.ReadByte()
		switch {
		case err != nil:
			return 0, err
		case kind == 0:
			return c.readUpdate()
		case kind == 2: // the bell
		case kind == 3:
			if err := c.readCutText(); err != nil {
				return 0, err
			}
		default:
			return 0, fmt.Errorf("unknown server message %d", kind)
		}
	}
}

func (c *Client) readUpdate() (pixels int, err error) {
	var update struct {
		_     uint8
		Count uint16
	}
	if err := c.read(&update); err != nil {
		return 0, err
	}
	for range update.Count {
		var header struct {
			X, Y, Width, Height uint16
			Encoding            int32
		}
		if err := c.read(&header); err != nil {
			return 0, err
		}
		width, height := int(header.Width), int(header.Height)
		area := image.Rect(0, 0, width, height).Add(image.Pt(int(header.X), int(header.Y)))
		switch {
		case header.Encoding == encodingCursor:
			_, err = c.reader.Discard((4*width + (width+7)/8) * height)
		case header.Encoding == encodingRaw && area.In(c.screen.Rect):
			pixels += width * height
			err = c.readRaw(area)
		default:
			err = fmt.Errorf("unexpected rectangle %v in encoding %d", area, header.Encoding)
		}
		if err != nil {
			return 0, err
		}
	}
	return pixels, nil
}

func (c *Client) readRaw(area image.Rectangle) error {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		row := c.screen.Pix[c.screen.PixOffset(area.Min.X, y):][:4*area.Dx()]
		if _, err := io.ReadFull(c.reader, row); err != nil {
			return err
		}
		for alpha := 3; alpha < len(row); alpha += 4 {
			row[alpha] = 0xff
		}
	}
	return nil
}

package display

import (
	"context"
	"crypto/des"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net"
	"os"
	"slices"
	"syscall"
)

const (
	rfbVersion      = "RFB 003.008\n"
	securityVNCAuth = 2
)

// passwordFileKey is the fixed, public key under which every VNC server stores its password.
var passwordFileKey = []byte{23, 82, 107, 6, 35, 78, 88, 7}

// DialVNC connects to the screen and authenticates. The next byte to send is ClientInit.
func (d *Display) DialVNC(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := d.dialVNCSocket(ctx)
	if err != nil {
		return nil, fmt.Errorf("connecting to the screen: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = authenticate(conn, d.password)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connecting to the screen: %w", err)
	}
	return conn, nil
}

func (d *Display) dialVNCSocket(ctx context.Context) (net.Conn, error) {
	path := d.path(vncSocket)
	if len(path) >= len(syscall.RawSockaddrUnix{}.Path) {
		dir, err := os.Open(d.options.Dir)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), vncSocket)
	}
	return dialUnix(ctx, path)
}

func authenticate(conn io.ReadWriter, password []byte) (err error) {
	read := func(n int) []byte {
		data := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(conn, data)
		}
		return data
	}
	write := func(data []byte) {
		if err == nil {
			_, err = conn.Write(data)
		}
	}
	read(len(rfbVersion))
	write([]byte(rfbVersion))
	if offered := read(int(read(1)[0])); err == nil && !slices.Contains(offered, securityVNCAuth) {
		return errors.New("it offers no password authentication")
	}
	write([]byte{securityVNCAuth})
	write(vncEncrypt(password, read(16)))
	if result := read(4); err == nil && result[3] != 0 {
		return errors.New("it refused the password")
	}
	return err
}

func obfuscate(password []byte) []byte { return vncEncrypt(passwordFileKey, password) }

// vncEncrypt is DES in ECB mode, with the bits of each key byte reversed.
func vncEncrypt(key, data []byte) []byte {
	reversed := make([]byte, des.BlockSize)
	for i := range reversed {
		reversed[i] = bits.Reverse8(key[i])
	}
	cipher, _ := des.NewCipher(reversed) // the key has the right size
	encrypted := make([]byte, len(data))
	for i := 0; i < len(data); i += des.BlockSize {
		cipher.Encrypt(encrypted[i:], data[i:])
	}
	return encrypted
}

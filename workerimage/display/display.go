// Package display runs a screen: Xvnc and a window manager that starts nothing.
package display

import (
	"bufio"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	startTimeout = time.Minute
	maxSide      = 8192

	cookieFile   = "Xauthority"
	passwordFile = "vnc-password"
	vncSocket    = "vnc.sock"
	openboxFile  = "openbox.xml"
	menuFile     = "menu.xml"
)

//go:embed openbox.xml
var openboxConfig []byte

// Options describe a display.
type Options struct {
	// Dir is a folder for this display alone, which confined processes cannot reach. It is made if need be.
	Dir           string
	Width, Height int
	// ForApp makes the display reachable from a Landlock domain that may read CookieFile.
	ForApp bool
}

// Display is a running screen. Its methods are safe for concurrent use.
type Display struct {
	options  Options
	cookie   [16]byte
	password []byte
	number   int // of the abstract socket

	children []*child
	appDoor  *appDoor
	x        *xConn

	inputMu  sync.Mutex
	keyboard *keyboard
	marker   marker

	done      chan struct{}
	markDone  func()
	closeOnce sync.Once
}

// Start returns once windows can be opened on the display. ctx bounds the start only.
func Start(ctx context.Context, options Options) (*Display, error) {
	if min(options.Width, options.Height) < 32 || max(options.Width, options.Height) > maxSide {
		return nil, fmt.Errorf("a screen cannot be %dx%d; each side takes 32 to %d pixels", options.Width, options.Height, maxSide)
	}
	if !filepath.IsAbs(options.Dir) {
		return nil, fmt.Errorf("the display's folder %q is not an absolute path", options.Dir)
	}
	d := &Display{options: options, done: make(chan struct{})}
	d.markDone = sync.OnceFunc(func() { close(d.done) })
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := d.start(ctx); err != nil {
		diedAlone := ctx.Err() == nil
		d.Close()
		if diedAlone && len(d.children) > 0 {
			err = fmt.Errorf("%w; its output: %s", err, d.children[len(d.children)-1].output.String())
		}
		return nil, fmt.Errorf("starting the display: %w", err)
	}
	return d, nil
}

func (d *Display) start(ctx context.Context) (err error) {
	if err := d.writeFiles(); err != nil {
		return err
	}
	if err := d.startXvnc(ctx); err != nil {
		return err
	}
	if d.x, err = connectX(ctx, d.number, d.cookie, d.options.ForApp); err != nil {
		return fmt.Errorf("connecting to Xvnc: %w", err)
	}
	if err := d.spawn(nil, "openbox", "--sm-disable", "--config-file", d.path(openboxFile)); err != nil {
		return err
	}
	select {
	case <-d.x.managed:
	case <-d.done:
		return errors.New("openbox or Xvnc exited")
	case <-ctx.Done():
		return fmt.Errorf("waiting for openbox: %w", ctx.Err())
	}
	go d.x.wakeWindowManager(d.done)
	if d.options.ForApp {
		d.appDoor, err = openAppDoor(d.number)
	}
	return err
}

func (d *Display) path(name string) string { return filepath.Join(d.options.Dir, name) }

func (d *Display) writeFiles() error {
	if err := os.MkdirAll(d.path("openbox"), 0o700); err != nil {
		return err
	}
	d.password = make([]byte, 8)
	rand.Read(d.cookie[:])
	rand.Read(d.password)
	for i := range d.password {
		d.password[i] = max(d.password[i]&0x7f, 1) // Xvnc holds it as a C string, and DES drops the top bit
	}
	return errors.Join(
		os.WriteFile(d.path(cookieFile), authorityEntry(d.cookie), 0o600),
		os.WriteFile(d.path(passwordFile), obfuscate(d.password), 0o600),
		os.WriteFile(d.path(openboxFile), openboxConfig, 0o600),
		os.WriteFile(d.path("openbox/"+menuFile), []byte(`<openbox_menu xmlns="http://openbox.org/3.4/menu"/>`), 0o600),
	)
}

// authorityEntry is an Xauthority record for any address and display number.
func authorityEntry(cookie [16]byte) []byte {
	entry := append([]byte{0xff, 0xff, 0, 0, 0, 0, 0, byte(len(cookieScheme))}, cookieScheme...)
	return append(append(entry, 0, byte(len(cookie))), cookie[:]...)
}

func (d *Display) startXvnc(ctx context.Context) error {
	ready, readyWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	// GLX makes Xvnc load a software renderer at its start. Chromium brings its own.
	glx := "-extension"
	if d.options.ForApp {
		glx = "+extension"
	}
	err = d.spawn(readyWriter, "Xvnc",
		"-displayfd", "3", "-noreset", "-depth", "24", "-dpi", "96", "-s", "0",
		"-geometry", fmt.Sprintf("%dx%d", d.options.Width, d.options.Height),
		// Only the abstract socket remains. The shell owns /tmp, and could replace a socket there.
		"-nolisten", "tcp", "-nolisten", "unix", "-auth", d.path(cookieFile),
		// Any process of this user could read the pixels in shared memory.
		"-extension", "MIT-SHM",
		glx, "GLX",
		// The path is relative, so that a long Dir does not overflow a socket address.
		"-rfbport", "-1", "-rfbunixpath", vncSocket,
		"-SecurityTypes", "VncAuth", "-PasswordFile", d.path(passwordFile),
		// All local peers count as one host, so the shell's wrong guesses would lock viewers out.
		"-UseBlacklist=0",
		"-AlwaysShared", "-AcceptSetDesktopSize=0", "-AllowOverride=", "-desktop", "Computer",
		// Selecting text must not overwrite a viewer's clipboard.
		"-SendPrimary=0", "-MaxCutText", strconv.Itoa(1<<20),
		// A change waits half a frame before it is sent. The frame clock stops on a still screen.
		"-FrameRate", "250",
	)
	readyWriter.Close()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { ready.Close() })()
	line, _ := bufio.NewReader(ready).ReadString('\n')
	if ctx.Err() != nil {
		return fmt.Errorf("waiting for Xvnc: %w", ctx.Err())
	}
	if d.number, err = strconv.Atoi(strings.TrimSpace(line)); err != nil {
		return errors.New("the X server, Xvnc, exited")
	}
	return nil
}

// Env returns DISPLAY and XAUTHORITY for the display's programs.
func (d *Display) Env() []string {
	number := d.number
	if d.appDoor != nil {
		number = d.appDoor.number
	}
	return []string{"DISPLAY=:" + strconv.Itoa(number), "XAUTHORITY=" + d.CookieFile()}
}

// CookieFile is the one file of Dir that a confined app must be allowed to read.
func (d *Display) CookieFile() string { return d.path(cookieFile) }

// Done is closed once Xvnc or openbox has died, or Close was called. Close is still due then.
func (d *Display) Done() <-chan struct{} { return d.done }

// Close ends the display and reaps its processes.
func (d *Display) Close() {
	d.closeOnce.Do(func() {
		d.markDone()
		if d.appDoor != nil {
			d.appDoor.close()
		}
		if d.x != nil {
			d.x.socket.Close()
		}
		for i := len(d.children) - 1; i >= 0; i-- {
			d.children[i].stop()
		}
		for _, name := range []string{cookieFile, passwordFile, vncSocket} {
			os.Remove(d.path(name))
		}
	})
}

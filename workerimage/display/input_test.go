package display

import (
	"errors"
	"image"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/workerimage/rfb/rfbtest"
)

func colorAt(screen image.Image, x, y int) uint32 {
	r, g, b, _ := screen.At(x, y).RGBA()
	return r>>8<<16 | g>>8<<8 | b>>8
}

func held(t *testing.T, d *Display) (keys, buttons bool) {
	keymap, err := xproto.QueryKeymap(d.x.Conn).Reply()
	must(t, err)
	pointer, err := xproto.QueryPointer(d.x.Conn, d.x.root).Reply()
	must(t, err)
	return slices.Max(keymap.Keys) != 0, pointer.Mask >= xproto.KeyButMaskButton1
}

func awaitNothingHeld(t *testing.T, d *Display) {
	t.Helper()
	testenv.Eventually(t, "nothing is held", func() bool {
		keys, buttons := held(t, d)
		return !keys && !buttons
	})
}

func hold(t *testing.T, d *Display, client *rfbtest.Client) {
	t.Helper()
	must(t, errors.Join(client.Key(rfbtest.Shift, true), client.Key('X', true), client.Pointer(5, 5, 1)))
	testenv.Eventually(t, "keys and a button are held", func() bool {
		keys, buttons := held(t, d)
		return keys && buttons
	})
}

func TestNothingStaysHeldWhenAControllerLeaves(t *testing.T) {
	d := start(t, Options{})
	v := connect(t, d, true)
	hold(t, d, v.Client)
	v.control.Store(false)
	v.leave()
	awaitNothingHeld(t, d)
}

func TestReleaseInput(t *testing.T) {
	d := start(t, Options{})
	// The second round shows that Xvnc still sees a press after the first.
	for range 2 {
		conn, err := d.DialVNC(t.Context())
		must(t, err)
		client, err := rfbtest.Attach(conn)
		must(t, err)
		hold(t, d, client)
		must(t, d.ReleaseInput())
		if keys, _ := held(t, d); keys {
			t.Error("a key is still held")
		}
		must(t, conn.Close())
		must(t, d.ReleaseInput())
		awaitNothingHeld(t, d)
	}
}

func TestClearSelections(t *testing.T) {
	d := start(t, Options{})
	v := connect(t, d, true)
	must(t, errors.Join(v.CutText("a password"), v.Sync()))
	xproto.ChangeProperty(d.x.Conn, xproto.PropModeReplace, d.x.root, xproto.AtomCutBuffer7, xproto.AtomString, 8, 1, []byte("p"))
	filled := func() (count int) {
		for _, selection := range []xproto.Atom{d.x.atoms["CLIPBOARD"], xproto.AtomPrimary} {
			owner, err := xproto.GetSelectionOwner(d.x.Conn, selection).Reply()
			must(t, err)
			count += int(min(owner.Owner, 1))
		}
		buffer, err := xproto.GetProperty(d.x.Conn, false, d.x.root, xproto.AtomCutBuffer7, xproto.AtomAny, 0, 1).Reply()
		must(t, err)
		return count + len(buffer.Value)
	}
	testenv.Eventually(t, "two selections and a cut buffer are filled", func() bool { return filled() == 3 })
	must(t, d.ClearSelections())
	if count := filled(); count != 0 {
		t.Errorf("%d are still filled", count)
	}
}

// runTerminal fills the screen with a green xterm, and returns the file that gets its first line of input.
func runTerminal(t testing.TB, d *Display) string {
	output := filepath.Join(t.TempDir(), "typed")
	terminal := exec.Command(testenv.Program(t, "xterm"), "-bg", "#00ff00", "-e", "sh", "-c", `head -n 1 > "$0"; sleep 600`, output)
	terminal.Env = append(d.Env(), "PATH=/usr/bin:/bin", "LANG=C.UTF-8")
	must(t, terminal.Start())
	t.Cleanup(func() {
		_ = terminal.Process.Kill()
		_ = terminal.Wait()
	})
	awaitTerminal(t, d)
	return output
}

func awaitTerminal(t testing.TB, d *Display) {
	testenv.Eventually(t, "the terminal fills the screen", func() bool {
		screen, err := d.Screenshot()
		return err == nil && colorAt(screen, 400, 3) == 0x00ff00 && colorAt(screen, 790, 590) == 0x00ff00
	})
}

func TestDriveAnApp(t *testing.T) {
	d := start(t, Options{ForApp: true})
	output := runTerminal(t, d)
	const text = "Hello, <wörld> Привет 测试"
	must(t, errors.Join(d.Click(100, 100, ButtonLeft), d.Type(text+"x"), d.Press("BackSpace"), d.Press("Enter")))
	var typed []byte
	testenv.Eventually(t, "the line has arrived", func() bool {
		typed, _ = os.ReadFile(output)
		return strings.HasSuffix(string(typed), "\n")
	})
	if string(typed) != text+"\n" {
		t.Errorf("typed %q", typed)
	}

	for want, err := range map[string]error{
		"off the screen":    d.Click(800, 0, ButtonLeft),
		"no button":         d.Click(0, 0, 3),
		"control character": d.Type("a\x00"),
		"at most":           d.Type(strings.Repeat("a", maxTypedRunes+1)),
		"not a key":         d.Press("Control+Banana"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestMarker(t *testing.T) {
	d := start(t, Options{ForApp: true})
	runTerminal(t, d)
	v := connect(t, d, false)
	viewerSees := func(color uint32) bool {
		frame, err := v.Frame()
		must(t, err)
		return colorAt(frame, 203, 210) == color
	}
	show := func() {
		testenv.Eventually(t, "the viewer sees the marker", func() bool {
			d.MovePointerMarker(t.Context(), 200, 200, 50*time.Millisecond)
			return viewerSees(fillColor)
		})
	}
	show()
	screen, err := d.Screenshot()
	must(t, err)
	if color := colorAt(screen, 203, 210); color != 0x00ff00 {
		t.Errorf("under the marker, the screenshot has %06x", color)
	}
	d.HideMarker()
	attributes, err := xproto.GetWindowAttributes(d.x.Conn, d.marker.pointer.outline).Reply()
	if err != nil || attributes.MapState != xproto.MapStateUnmapped {
		t.Errorf("the marker is still there (%v)", err)
	}
	show()
	testenv.Eventually(t, "the marker hides by itself", func() bool { return viewerSees(0x00ff00) })

	pinged := make(chan struct{})
	go func() {
		defer close(pinged)
		d.Ping(t.Context(), 210, 210, time.Hour)
	}()
	testenv.Eventually(t, "the viewer sees the ring", func() bool { return viewerSees(fillColor) })
	d.Close()
	<-pinged
}

func TestParseChord(t *testing.T) {
	for chord, want := range map[string][]xproto.Keysym{
		"Enter": {keyReturn}, " return ": {keyReturn}, "Page_Down": {0xff56}, "ArrowDown": {0xff54}, "F12": {0xffc9},
		"A": {'A'}, "+": {'+'}, " ": {' '}, "_": {'_'}, "é": {0xe9}, "测": {0x1006d4b}, "Shift": {keyShift},
		"Control++": {0xffe3, '+'}, "ctrl + A": {0xffe3, 'a'}, "Control+Shift+Tab": {0xffe3, keyShift, keyTab},
		"": nil, "Control+": nil, "ab": nil, "\x00": nil, "\xff": nil,
	} {
		if got, err := parseChord(chord); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("parseChord(%q) = %x, %v; want %x", chord, got, err, want)
		}
	}
}

func FuzzParseChord(f *testing.F) {
	f.Add("Control + Shift++")
	f.Fuzz(func(t *testing.T, chord string) {
		if symbols, err := parseChord(chord); err == nil && (len(symbols) == 0 || slices.Contains(symbols, 0)) {
			t.Errorf("%q gives %x", chord, symbols)
		}
	})
}

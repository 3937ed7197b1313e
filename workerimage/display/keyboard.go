package display

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

const (
	maxTypedRunes = 10_000
	// settleTimeout bounds the wait for a program to catch up with its input.
	settleTimeout = 10 * time.Second
	// blindSettle is the wait for a program that cannot be asked whether it has.
	blindSettle = 300 * time.Millisecond
	keymapPings = 4
	keymapPause = 2 * time.Millisecond
)

// key is where a symbol lies on the keyboard.
type key struct {
	code    xproto.Keycode
	shifted bool
}

// keyboard lends keycodes to symbols that the US layout lacks. Xvnc does that
// too, but never takes one back, so it runs out after nineteen.
type keyboard struct {
	x       *xConn
	layout  map[xproto.Keysym]key
	loans   []loan // least recently used first
	lastUse time.Time
	pings   uint32
}

type loan struct {
	code   xproto.Keycode
	symbol xproto.Keysym
	// pending means that the focused program may not have read this key's last press yet.
	pending bool
}

// spareKeycodes have no symbol on the US layout. Chromium acts on the media keys and on
// 120 and 222 whatever symbol they carry, and the highest spare ones are left to Xvnc.
var spareKeycodes = []xproto.Keycode{8, 93, 97, 103, 132, 149, 154, 168, 178, 183, 184, 197, 202, 217, 219}

func newKeyboard(x *xConn) (*keyboard, error) {
	setup := xproto.Setup(x.Conn)
	mapping, err := xproto.GetKeyboardMapping(x.Conn, setup.MinKeycode, byte(setup.MaxKeycode-setup.MinKeycode+1)).Reply()
	if err != nil {
		return nil, err
	}
	k := &keyboard{x: x, layout: map[xproto.Keysym]key{}}
	code := setup.MinKeycode
	for symbols := range slices.Chunk(mapping.Keysyms, int(mapping.KeysymsPerKeycode)) {
		if slices.Contains(spareKeycodes, code) {
			k.loans = append(k.loans, loan{code: code})
		} else {
			for level, symbol := range symbols[:min(2, len(symbols))] {
				if _, seen := k.layout[symbol]; !seen && symbol != 0 {
					k.layout[symbol] = key{code, level == 1}
				}
			}
		}
		code++
	}
	return k, nil
}

// find returns the key for a symbol, lending it one if need be.
func (k *keyboard) find(symbol xproto.Keysym) (key, error) {
	if found, ok := k.layout[symbol]; ok {
		return found, nil
	}
	index := slices.IndexFunc(k.loans, func(l loan) bool { return l.symbol == symbol })
	if index < 0 {
		index = 0
		if err := k.lendOldest(symbol); err != nil {
			return key{}, err
		}
	}
	code := k.loans[index].code
	k.lastUse = time.Now()
	k.loans = append(slices.Delete(k.loans, index, index+1), loan{code, symbol, true})
	return key{code: code}, nil
}

// lendOldest gives the least recently used keycode to a symbol. A program looks a keycode up only when it
// gets to the press, so it must have read the old presses before the change, and the change before the new press.
func (k *keyboard) lendOldest(symbol xproto.Keysym) error {
	window, pingable := k.pingableFocus()
	if k.loans[0].pending {
		if !pingable {
			time.Sleep(blindSettle - time.Since(k.lastUse))
		} else if err := k.ping(window); err != nil {
			return err
		}
		k.markRead()
	}
	// The same symbol on both levels, so that Shift does not matter.
	k.loans[0].symbol = symbol
	err := xproto.ChangeKeyboardMappingChecked(k.x.Conn, 1, k.loans[0].code, 2, []xproto.Keysym{symbol, symbol}).Check()
	if err != nil || !pingable {
		return err
	}
	// Chromium can use the old symbol for a press that closely follows the change, even after
	// one answer. Pauses between several let its main loop come round.
	for range keymapPings {
		if err := k.ping(window); err != nil {
			return err
		}
		time.Sleep(keymapPause)
	}
	k.markRead()
	return nil
}

func (k *keyboard) markRead() {
	for i := range k.loans {
		k.loans[i].pending = false
	}
}

// ping returns once the window's program has read every event so far.
func (k *keyboard) ping(window xproto.Window) error {
	for len(k.x.pongs) > 0 {
		<-k.x.pongs
	}
	k.pings++
	k.x.sendMessage(window, xproto.EventMaskNoEvent, window, "WM_PROTOCOLS", uint32(k.x.atoms["_NET_WM_PING"]), k.pings, uint32(window))
	for timeout := time.After(settleTimeout); ; {
		select {
		case pong := <-k.x.pongs:
			if pong == k.pings {
				return nil
			}
		case <-timeout:
			return errors.New("the focused window has stopped reading its input; look at the screen and try again")
		}
	}
}

func (k *keyboard) pingableFocus() (xproto.Window, bool) {
	focus, err := xproto.GetInputFocus(k.x.Conn).Reply()
	if err != nil {
		return 0, false
	}
	protocols, err := xproto.GetProperty(k.x.Conn, false, focus.Focus, k.x.atoms["WM_PROTOCOLS"], xproto.AtomAtom, 0, 32).Reply()
	if err != nil || protocols.Format != 32 {
		return 0, false
	}
	for atom := range slices.Chunk(protocols.Value, 4) {
		if xproto.Atom(xgb.Get32(atom)) == k.x.atoms["_NET_WM_PING"] {
			return focus.Focus, true
		}
	}
	return 0, false
}

// stroke presses the symbols in order, and lifts them in reverse.
func (k *keyboard) stroke(symbols ...xproto.Keysym) error {
	var codes []xproto.Keycode
	for _, symbol := range symbols {
		found, err := k.find(symbol)
		if err != nil {
			return err
		}
		if shift := k.layout[keyShift].code; found.shifted && !slices.Contains(codes, shift) {
			codes = append(codes, shift)
		}
		codes = append(codes, found.code)
	}
	for _, code := range codes {
		k.x.fake(xproto.KeyPress, byte(code))
	}
	for _, code := range slices.Backward(codes) {
		k.x.fake(xproto.KeyRelease, byte(code))
	}
	return nil
}

// unlockCaps turns off a Caps Lock that a viewer left on.
func (k *keyboard) unlockCaps() error {
	pointer, err := xproto.QueryPointer(k.x.Conn, k.x.root).Reply()
	if err != nil || pointer.Mask&xproto.KeyButMaskLock == 0 {
		return err
	}
	return k.stroke(keyCapsLock)
}

func (d *Display) withKeyboard(use func(*keyboard) error) error {
	d.inputMu.Lock()
	defer d.inputMu.Unlock()
	return d.request(func() (err error) {
		if d.keyboard == nil {
			if d.keyboard, err = newKeyboard(d.x); err != nil {
				return err
			}
		}
		return use(d.keyboard)
	})
}

// PrepareKey makes sure that a viewer's keysym has a key, however many others came before it.
// If it fails, Xvnc still tries its own spare keys.
func (d *Display) PrepareKey(keysym uint32) {
	// ASCII is on the layout, and Xvnc has its own equivalents for function keys and modifiers.
	isCharacter := keysym >= 0xa0 && keysym < 0xfd00 || keysym >= unicodeKeysyms && keysym <= unicodeKeysyms+unicode.MaxRune
	isDeadKey := keysym >= 0xfe50 && keysym <= 0xfe93
	if isCharacter || isDeadKey {
		_ = d.withKeyboard(func(k *keyboard) error {
			_, err := k.find(xproto.Keysym(keysym))
			return err
		})
	}
}

// Type types text into the focused window. A line break is Enter.
func (d *Display) Type(text string) error {
	if count := utf8.RuneCountInString(text); count > maxTypedRunes {
		return fmt.Errorf("the text has %d characters; type at most %d at a time", count, maxTypedRunes)
	}
	var symbols []xproto.Keysym
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		symbol, ok := runeKeysym(r)
		if !ok {
			return fmt.Errorf("the text has the control character %U, which cannot be typed; press its key instead", r)
		}
		symbols = append(symbols, symbol)
	}
	if err := d.withKeyboard((*keyboard).unlockCaps); err != nil {
		return err
	}
	for _, symbol := range symbols {
		if err := d.withKeyboard(func(k *keyboard) error { return k.stroke(symbol) }); err != nil {
			return err
		}
	}
	return nil
}

// Press presses one key, or a chord such as Control+Shift+Tab.
// A key is a character, an X keysym name or a DOM key name.
func (d *Display) Press(key string) error {
	symbols, err := parseChord(key)
	if err != nil {
		return err
	}
	return d.withKeyboard(func(k *keyboard) error { return k.stroke(symbols...) })
}

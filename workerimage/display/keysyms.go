package display

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jezek/xgb/xproto"
)

const (
	keyTab      = 0xff09
	keyReturn   = 0xff0d
	keyKeypad0  = 0xffb0
	keyF1       = 0xffbe
	keyShift    = 0xffe1
	keyCapsLock = 0xffe5
	// unicodeKeysyms plus a code point is that character's keysym.
	unicodeKeysyms = 0x01000000

	maxChordLength = 100
)

// keysymsByName holds X and DOM names, in lower case and without underscores.
var keysymsByName = func() map[string]xproto.Keysym {
	byName := map[string]xproto.Keysym{}
	for symbol, names := range map[xproto.Keysym]string{
		0xff08: "backspace", keyTab: "tab", 0xff0b: "clear", keyReturn: "return enter", 0xff13: "pause",
		0xff14: "scrolllock", 0xff15: "sysreq", 0xff1b: "escape esc", 0xffff: "delete del", 0xfe20: "isolefttab",
		0xff50: "home", 0xff51: "left arrowleft", 0xff52: "up arrowup", 0xff53: "right arrowright", 0xff54: "down arrowdown",
		0xff55: "prior pageup", 0xff56: "next pagedown", 0xff57: "end", 0xff58: "begin", 0xff60: "select",
		0xff61: "print printscreen", 0xff62: "execute", 0xff63: "insert", 0xff65: "undo", 0xff66: "redo",
		0xff67: "menu contextmenu", 0xff68: "find", 0xff69: "cancel", 0xff6a: "help", 0xff6b: "break", 0xff7f: "numlock",
		0xff8d: "kpenter numpadenter", 0xffaa: "kpmultiply numpadmultiply", 0xffab: "kpadd numpadadd",
		0xffad: "kpsubtract numpadsubtract", 0xffae: "kpdecimal numpaddecimal", 0xffaf: "kpdivide numpaddivide", 0xffbd: "kpequal",
		0xff95: "kphome", 0xff96: "kpleft", 0xff97: "kpup", 0xff98: "kpright", 0xff99: "kpdown",
		0xff9a: "kpprior kppageup", 0xff9b: "kpnext kppagedown", 0xff9c: "kpend", 0xff9e: "kpinsert", 0xff9f: "kpdelete",
		keyShift: "shift shiftl shiftleft", 0xffe2: "shiftr shiftright", keyCapsLock: "capslock",
		0xffe3: "control ctrl control_l controlleft controlormeta", 0xffe4: "control_r controlright",
		0xffe7: "metal", 0xffe8: "metar", 0xffe9: "alt option altl altleft", 0xffea: "altr altright",
		0xffeb: "meta super cmd command win superl metaleft", 0xffec: "superr metaright", 0xfe03: "altgraph altgr isolevel3shift",
		' ': "space spacebar", '!': "exclam", '"': "quotedbl", '#': "numbersign", '$': "dollar", '%': "percent", '&': "ampersand",
		'\'': "apostrophe quote", '(': "parenleft", ')': "parenright", '*': "asterisk", '+': "plus", ',': "comma", '-': "minus",
		'.': "period", '/': "slash", ':': "colon", ';': "semicolon", '<': "less", '=': "equal", '>': "greater", '?': "question",
		'@': "at", '[': "bracketleft", '\\': "backslash", ']': "bracketright", '^': "asciicircum", '_': "underscore",
		'`': "grave backquote", '{': "braceleft", '|': "bar", '}': "braceright", '~': "asciitilde",
	} {
		for name := range strings.FieldsSeq(names) {
			byName[strings.ReplaceAll(name, "_", "")] = symbol
		}
	}
	for i := range xproto.Keysym(35) {
		byName["f"+strconv.Itoa(int(i+1))] = keyF1 + i
	}
	for i := range xproto.Keysym(10) {
		digit := strconv.Itoa(int(i))
		byName["digit"+digit], byName["kp"+digit], byName["numpad"+digit] = '0'+i, keyKeypad0+i, keyKeypad0+i
	}
	for letter := 'a'; letter <= 'z'; letter++ {
		byName["key"+string(letter)] = xproto.Keysym(letter)
	}
	return byName
}()

func runeKeysym(r rune) (xproto.Keysym, bool) {
	switch {
	case r == '\n' || r == '\r':
		return keyReturn, true
	case r == '\t':
		return keyTab, true
	case unicode.IsControl(r):
		return 0, false
	case r <= unicode.MaxLatin1:
		return xproto.Keysym(r), true
	}
	return xproto.Keysym(unicodeKeysyms + r), true
}

func parseChord(chord string) ([]xproto.Keysym, error) {
	if len(chord) > maxChordLength {
		return nil, fmt.Errorf("a key's name has at most %d characters; to enter text, type it", maxChordLength)
	}
	var symbols []xproto.Keysym
	for rest, more := chord, true; more; {
		if trimmed := strings.TrimSpace(rest); trimmed != "" {
			rest = trimmed
		}
		// A name's first character is never a separator, so that Control++ ends in the plus key.
		first := min(1, len(rest))
		name, after, found := strings.Cut(rest[first:], "+")
		name, rest, more = rest[:first]+strings.TrimSpace(name), after, found
		if len(symbols) > 0 && len(name) == 1 {
			name = strings.ToLower(name) // Control+A does not mean Shift too
		}
		symbol, ok := keysymsByName[strings.ToLower(strings.ReplaceAll(name, "_", ""))]
		if r, size := utf8.DecodeRuneInString(name); size == len(name) && r != utf8.RuneError {
			symbol, ok = runeKeysym(r)
		}
		if !ok {
			return nil, fmt.Errorf("%q is not a key; use a character, a name such as Enter, ArrowDown or F5, or a chord such as Control+a", name)
		}
		symbols = append(symbols, symbol)
	}
	return symbols, nil
}

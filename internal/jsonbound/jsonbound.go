// Package jsonbound refuses JSON that is small on the wire and huge once
// decoded: the three bytes of an empty object in a list become about three hundred.
package jsonbound

import (
	"bytes"
	"fmt"
)

// The most that one message may hold.
const (
	MaxObjects = 250_000
	MaxValues  = 1_000_000
)

// ErrTooMany is Check's refusal.
var ErrTooMany = fmt.Errorf("it holds more than %d JSON objects or %d values", MaxObjects, MaxValues)

// Check counts without decoding. It does not say whether data is valid.
func Check(data []byte) error {
	if len(data) <= MaxObjects {
		return nil
	}
	if objects, values := count(data); objects > MaxObjects || values > MaxValues {
		return ErrTooMany
	}
	return nil
}

// count takes the values to be those inside lists and objects, and an empty one to hold one.
func count(data []byte) (objects, values int) {
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = endOfString(data, i)
		case '{':
			objects++
			values++
		case '[', ',':
			values++
		}
	}
	return objects, values
}

// endOfString returns the place of the quote that closes the one at start.
func endOfString(data []byte, start int) int {
	for end := start; ; {
		next := bytes.IndexByte(data[end+1:], '"')
		if next < 0 {
			return len(data)
		}
		end += 1 + next
		if backslashes := end - len(bytes.TrimRight(data[:end], `\`)); backslashes%2 == 0 {
			return end
		}
	}
}

package browser

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"time"
)

// readBetweenWrites returns a database as it stood at a moment when no transaction was under way.
func readBetweenWrites(path string) ([]byte, error) {
	for range 100 {
		first, firstErr := os.ReadFile(path)
		busy := inTransaction(path)
		second, err := os.ReadFile(path)
		if err := errors.Join(firstErr, err); err != nil || !busy && bytes.Equal(first, second) {
			return second, err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil, errCookiesBusy
}

func inTransaction(database string) bool {
	for _, suffix := range []string{"-journal", "-wal"} {
		if info, err := os.Stat(database + suffix); err == nil && info.Size() > 0 {
			return true
		}
	}
	return false
}

// SQLite's header has the size of a page at byte 16, and 2 at byte 18 if changes go to a log first.
const sqliteHeader = 100

func hasWriteAheadLog(database []byte) bool {
	return len(database) >= sqliteHeader && database[18] == 2
}

func hasTables(database []byte) bool {
	if len(database) < sqliteHeader {
		return false
	}
	pageSize := int(binary.BigEndian.Uint16(database[16:]))
	if pageSize == 1 { // stands for the one size that does not fit
		pageSize = 1 << 16
	}
	return len(database) > pageSize
}

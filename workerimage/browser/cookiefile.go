package browser

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/caddy-computers/caddy-computers/workerimage/internal/modes"
)

var (
	errCookiesBusy = errors.New("the browser is still writing its cookie file")
	errCookiesLost = errors.New("the browser has emptied its cookie file; close it to go back to the last whole one")
	errCookiesBad  = errors.New("the profile's cookie file was damaged, and has been set aside; close the browser to begin a new one")
)

// cookieFile keeps Chromium's cookie database off the computer's storage. On
// storage that is full, Chromium silently drops changes, stops writing for good,
// or empties the database. So it works on a live file in the runtime folder,
// behind a link, and the profile gets whole copies, each replacing the last at once.
type cookieFile struct {
	// usual is the file's place in the profile, and holds the link meanwhile.
	usual, live string
	reserve     *reserve

	mu        sync.Mutex
	moved     bool
	hadTables bool
	// cramped means that the runtime folder has been seen nearly full.
	cramped bool
	verdict error     // on a live file that has been emptied
	copied  time.Time // the live file's time at the last copy
}

func (c *cookieFile) saved() string   { return c.usual + ".saved" }
func (c *cookieFile) suspect() string { return c.usual + ".suspect" }

// paths are all whose modes the shell can change, folders first.
func (c *cookieFile) paths() []string {
	folder := filepath.Dir(c.usual)
	paths := []string{filepath.Dir(folder), folder, c.usual, c.saved()}
	if c.live == "" {
		return paths
	}
	return append(paths, filepath.Dir(c.live), c.live, c.live+"-journal")
}

// move puts the link in place. It first finishes for a worker that was killed.
func (c *cookieFile) move() error {
	if err := c.putBack(); err != nil {
		return err
	}
	content, err := os.ReadFile(c.usual)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if inTransaction(c.usual) || hasWriteAheadLog(content) {
		return nil // the database is more than one file, so it stays with Chromium
	}
	if err := os.WriteFile(c.live, content, 0o600); err != nil {
		return err
	}
	if err := os.Rename(c.usual, c.saved()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.moved, c.hadTables = true, hasTables(content)
	return os.Symlink(c.live, c.usual)
}

// save copies the live file if it has changed, or in any case with force.
func (c *cookieFile) save(force bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.moved {
		return nil
	}
	c.cramped = c.cramped || nearlyFull(filepath.Dir(c.live))
	return modes.Retry(func() error { return c.copy(force) }, c.paths()...)
}

func (c *cookieFile) copy(force bool) error {
	source := c.live
	if isRegular(c.usual) {
		source = c.usual // Chromium has deleted a database that it could not open, link and all
	}
	info, err := os.Stat(source)
	if err != nil || !force && info.ModTime().Equal(c.copied) {
		return err
	}
	content, err := readBetweenWrites(source)
	if err != nil {
		return err
	}
	if !hasTables(content) {
		if c.hadTables && c.verdict == nil {
			c.verdict = c.judgeEmptied()
		}
		return c.verdict
	}
	c.hadTables, c.verdict = true, nil
	if err := c.reserve.ensureRoomFor(func() error { return replaceFile(c.saved(), content) }); err != nil {
		return err
	}
	c.copied = info.ModTime()
	return nil
}

// judgeEmptied answers Chromium's emptying of its database, which it does after a failed write and
// to one that is corrupt. Going back to the copy mends the first. If that did not help, the copy must go.
func (c *cookieFile) judgeEmptied() error {
	if c.cramped {
		return errCookiesLost
	}
	if os.Remove(c.suspect()) == nil && os.Rename(c.saved(), c.usual+".damaged") == nil {
		return errCookiesBad
	}
	_ = os.WriteFile(c.suspect(), nil, 0o600) // else the next browser tries again
	return errCookiesLost
}

func (c *cookieFile) wasCramped() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cramped
}

// finish leaves an ordinary Chromium profile, once the browser has exited. After an error the last copy stands.
func (c *cookieFile) finish() error {
	err := c.save(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.moved {
		if c.moved = false; err == nil {
			_ = os.Remove(c.suspect())
		}
		_ = c.putBack() // the next start tries again
	}
	return err
}

func (c *cookieFile) putBack() error {
	_ = modes.Restore(c.paths()...) // a failure shows in what follows
	switch {
	case !isRegular(c.saved()) && isRegular(c.usual):
		return nil
	case !isRegular(c.saved()):
		return removeIfThere(c.usual)
	case isRegular(c.usual): // Chromium has replaced the link
		content, err := os.ReadFile(c.usual)
		if err != nil {
			return err
		}
		if hasTables(content) {
			return os.Remove(c.saved())
		}
		if err := removeIfThere(c.usual + "-journal"); err != nil {
			return err
		}
	}
	return os.Rename(c.saved(), c.usual)
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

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

// replaceFile leaves the old content or the new, even after a power cut.
func replaceFile(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // some file systems cannot
	}
	return nil
}

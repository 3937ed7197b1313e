package browser

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/caddy-computers/caddy-computers/workerimage/internal/modes"
)

const cookieWatchInterval = time.Second

// saveCookies writes every cookie to the computer's storage.
func (b *Browser) saveCookies(ctx context.Context) {
	_ = modes.Restore(b.cookies.paths()...) // Chromium would not tell of a refused write
	b.flushCookies(ctx)
	b.reportCookies(b.cookies.save(true))
}

// watchCookies passes on the writes that Chromium makes by itself, and repeats a copy that failed.
func (b *Browser) watchCookies() {
	b.engine.reserve.fill()
	for Sleep(b.conn.ctx, cookieWatchInterval) == nil {
		b.reportCookies(b.cookies.save(b.unsaved.Load()))
	}
}

// reportCookies tells the agent when saving begins to fail, and when it works again.
func (b *Browser) reportCookies(err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err // the path is none of the agent's
	}
	switch was := b.unsaved.Swap(err != nil); {
	case err != nil && !was:
		b.Note("New logins are not being saved: " + err.Error() + ". If the storage is full, delete files before you close the browser.")
	case err == nil && was:
		b.Note("Logins are being saved again.")
	}
}

// flushCookies makes Chromium write its cookie file, as clearing any origin's cookies does.
func (b *Browser) flushCookies(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, b.limits().Answer)
	defer cancel()
	var session string
	b.locked(func() {
		for _, t := range b.tabs {
			if session == "" || t.obstacle() == nil && t.main.destination == "" {
				session = t.session
			}
		}
	})
	// Nothing more can be done if it fails.
	_ = b.conn.start(session, "Storage.clearDataForOrigin", params{"origin": "https://flush.invalid", "storageTypes": "cookies"}).wait(ctx, nil)
}

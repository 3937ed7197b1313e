package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	maxDownloadBytes = 4 << 30
	maxDownloads     = 32 // at once
)

type download struct {
	name     string
	received int64
	began    time.Time
	refusal  string
}

type downloadEvent struct {
	GUID, SuggestedFilename, State string
	ReceivedBytes                  float64
}

func (b *Browser) downloadChanged(e downloadEvent) {
	cancel := func(d *download, refusal string) {
		d.refusal = refusal
		b.conn.start("", "Browser.cancelDownload", params{"guid": e.GUID})
	}
	d := b.downloads[e.GUID]
	switch {
	case e.State == "":
		d = &download{name: clip(e.SuggestedFilename, 255), began: time.Now(), refusal: "it was cut short or cancelled"}
		if b.downloads[e.GUID] = d; len(b.downloads) > maxDownloads {
			cancel(d, fmt.Sprintf("over %d downloads were running", maxDownloads))
		}
		for _, t := range b.tabs {
			t.action.downloaded, t.action.expectsDownload = true, time.Time{}
		}
	case d == nil:
	case e.State == "inProgress":
		if d.received = int64(e.ReceivedBytes); d.received > maxDownloadBytes {
			cancel(d, fmt.Sprintf("it is over %d GiB", maxDownloadBytes>>30))
		}
	case e.State == "completed":
		b.publishing.Go(func() { b.publish(e.GUID, d) })
	default:
		delete(b.downloads, e.GUID)
		b.note("The download of %s failed: %s. No file was saved.", d.name, d.refusal)
	}
}

// expectDownload makes the running action wait for a download that Chromium has yet to announce.
func (t *Tab) expectDownload() {
	for _, tab := range []*Tab{t, t.browser.current} { // t may be a popup
		if tab != nil && !tab.action.downloaded {
			tab.action.expectsDownload = time.Now()
		}
	}
}

func (b *Browser) publish(guid string, d *download) {
	staged := filepath.Join(b.staging, filepath.Base(guid))
	path, err := b.engine.options.Publish(d.name, staged)
	_ = os.Remove(staged) // gone already if it was moved
	b.locked(func() {
		delete(b.downloads, guid)
		if err != nil {
			b.note("The download of %s failed: %v", d.name, err)
		} else {
			b.note("Downloaded %s to %s", d.name, path)
		}
		b.broadcast()
	})
}

package display

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/caddy-computers/caddy-computers/workerimage/rfb/rfbtest"
)

// BenchmarkKeyToPixel times a key press in xterm until a viewer has the change, past the filter and without it.
func BenchmarkKeyToPixel(b *testing.B) {
	d := start(b, Options{Width: 1280, Height: 800})
	runTerminal(b, d)
	conn, err := d.DialVNC(b.Context())
	must(b, err)
	direct, err := rfbtest.Attach(conn)
	must(b, err)
	times := map[string][]time.Duration{}
	clients := map[string]*rfbtest.Client{"direct": direct, "filtered": connect(b, d, true).Client}
	for b.Loop() {
		for name, client := range clients {
			time.Sleep(30 * time.Millisecond) // the frame clock stops, as it does between a person's keys
			_, err := client.Frame()
			pressed := time.Now()
			must(b, errors.Join(err, client.Press('a')))
			_, err = client.Update()
			must(b, err)
			times[name] = append(times[name], time.Since(pressed))
		}
	}
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, name+"-ms")
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		d := start(b, Options{Width: 1280, Height: 800})
		b.StopTimer()
		d.Close()
		b.StartTimer()
	}
}

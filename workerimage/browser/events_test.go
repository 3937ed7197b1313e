package browser

import (
	"testing"
)

func TestAReloadEndsAScriptWhenTheFirstCommitWentUnreported(t *testing.T) {
	for _, opener := range []*Tab{nil, {}} {
		tab := &Tab{frames: map[string]*frame{}, opener: opener}
		tab.main = tab.frame("main", "")
		tab.main.scripted = true
		tab.committed(tab.main, frameInfo{URL: "https://example.org/"})
		if handedOn := opener != nil; tab.main.scripted != handedOn {
			t.Errorf("with an opener: %v; scripted: %v", handedOn, tab.main.scripted)
		}
	}
}

package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyListenServesBeyondLoopback(t *testing.T) {
	for listen, want := range map[string]string{"": "default_bind 127.0.0.1", "0.0.0.0": "default_bind 0.0.0.0\n"} {
		if config := (&setup{listen: listen}).config(); !strings.Contains(config, want) {
			t.Errorf("LISTEN=%s gives %s", listen, config)
		}
	}
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	if err := (&setup{listen: "everywhere"}).prepare(t.Context()); !strings.Contains(fmt.Sprint(err), "use 0.0.0.0") {
		t.Errorf("a bad LISTEN gives %v", err)
	}
}

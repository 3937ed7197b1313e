package main

import (
	"os"
	"testing"
)

func TestTheManualListsTodaysTools(t *testing.T) {
	want, err := page()
	got, readErr := os.ReadFile("../../../docs/tools.md")
	if err != nil || readErr != nil || string(got) != want {
		t.Fatalf("run `go generate ./internal/catalog/reference` (%v, %v)", err, readErr)
	}
}

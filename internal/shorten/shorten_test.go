package shorten

import "testing"

func TestNoCharacterIsSplit(t *testing.T) {
	for limit, want := range []string{"…", "a…", "a…", "a…", "a€…", "a€b", "a€b"} {
		if got := To("a€b", limit); got != want {
			t.Errorf("%d bytes: got %q, want %q", limit, got, want)
		}
	}
}

package testenv

import (
	"flag"
	"strconv"
	"testing"
)

// SeedRapid makes rapid's property tests repeatable, unless -rapid.seed is given.
func SeedRapid(t testing.TB, checks int) {
	if flag.Lookup("rapid.seed").Value.String() != "0" {
		return
	}
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
}

package tail

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyTheEndIsKeptInWholeCharacters(t *testing.T) {
	var b Buffer
	fmt.Fprint(&b, "start", strings.Repeat("é", keptBytes))
	fmt.Fprint(&b, "last\n")
	if got, want := b.String(), strings.Repeat("é", keptBytes/2-3)+"last"; got != want {
		t.Errorf("kept %d bytes, from %.10q", len(got), got)
	}
}

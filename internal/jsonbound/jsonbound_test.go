package jsonbound

import (
	"strings"
	"testing"
)

func TestOnlyWhatIsDecodedCounts(t *testing.T) {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	many := list("{}", MaxObjects+1)
	for name, c := range map[string]struct {
		json    string
		refused bool
	}{
		"objects at the limit":       {list("{}", MaxObjects), false},
		"one object more":            {many, true},
		"values at the limit":        {list("0", MaxValues), false},
		"one value more":             {list("0", MaxValues+1), true},
		"lists in lists":             {list("[[[0]]]", MaxValues/3), true},
		"inside a string":            {`"` + many + `"`, false},
		"after an escaped quote":     {`"\"` + many + `"`, false},
		"after an escaped backslash": {`["\\",` + many + `]`, true},
		"after an empty string":      {`["",` + many + `]`, true},
		"in a string without end":    {`"` + many, false},
	} {
		if err := Check([]byte(c.json)); (err != nil) != c.refused {
			t.Errorf("%s: %v", name, err)
		}
	}
}

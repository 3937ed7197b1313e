package jsonbound

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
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

func FuzzCountAgreesWithTheDecoder(f *testing.F) {
	for _, seed := range []string{`{"a,{":[1,{},[]],"a,{":"\\","c":"\"[,"}`, `["",null,"\\\"{"]`, `"\`, `7`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, values := count(data)
		if !json.Valid(data) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var wantObjects, wantValues int
		var readValue func()
		readValue = func() {
			token, err := decoder.Token()
			testenv.Must(t, err)
			opening, nested := token.(json.Delim)
			if !nested {
				return
			}
			inside := 0
			for ; decoder.More(); inside++ {
				if opening == '{' {
					readValue() // the key
				}
				readValue()
			}
			_, _ = decoder.Token() // the closing bracket
			if wantValues += max(inside, 1); opening == '{' {
				wantObjects++
			}
		}
		if readValue(); objects != wantObjects || values != wantValues {
			t.Fatalf("%q: %d objects and %d values, want %d and %d", data, objects, values, wantObjects, wantValues)
		}
	})
}

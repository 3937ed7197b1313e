package contract

import "github.com/caddy-computers/caddy-computers/internal/link"

// Import is sent with a tar archive of workspace/ and browser-profiles/.
var Import = link.Op[link.None, ImportReport]{Name: "storage.import", Limit: 1 << 20}

// ImportReport says what an import added.
type ImportReport struct {
	Files    int      `json:"files"`
	Profiles []string `json:"profiles,omitempty"`
	// KeptCount paths were there already and were left alone. Kept names the first of them.
	KeptCount int      `json:"kept_count,omitempty"`
	Kept      []string `json:"kept,omitempty"`
}

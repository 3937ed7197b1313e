package workerconfig

import (
	"fmt"
	"strings"

	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/workerimage/confine"
)

// LandlockFinding grades the Landlock ABI of the workers' kernel.
func LandlockFinding(level int) backends.Finding {
	finding := backends.Finding{Subject: "Landlock", Level: backends.OK, Detail: fmt.Sprintf("ABI %d", level)}
	if gaps := confine.Gaps(level); len(gaps) > 0 {
		finding.Level, finding.Remedy = backends.Warning, "a newer kernel with Landlock enabled closes these gaps"
		finding.Detail += ": " + strings.Join(gaps, "; ")
	}
	return finding
}

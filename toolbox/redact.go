package toolbox

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// minSecretLen spares values such as "1", whose removal would garble a message and hide nothing.
	minSecretLen  = 4
	maxProblemLen = 4 << 10
)

// redactor is a list of secrets, longest first.
type redactor []string

func newRedactor(values []string) redactor {
	var secrets []string
	for _, value := range values {
		quoted, _ := json.Marshal(value)
		secrets = append(secrets, value, string(quoted[1:len(quoted)-1]), url.QueryEscape(value))
		for _, word := range strings.Fields(value) { // the token after "Bearer", or the lines of a key
			if len(word) >= 2*minSecretLen {
				secrets = append(secrets, word)
			}
		}
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < minSecretLen })
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

func (r redactor) longest() int {
	if len(r) == 0 {
		return 0
	}
	return len(r[0])
}

func (r redactor) redact(text string) string {
	if len(r) == 0 {
		return text
	}
	var pairs []string
	for _, secret := range r {
		pairs = append(pairs, secret, "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// describe gives an error's text, without secrets and of bounded length.
func (r redactor) describe(err error) string {
	text := r.redact(err.Error())
	return strings.ToValidUTF8(text[:min(len(text), maxProblemLen)], "")
}

func (r redactor) scrub(result *mcp.CallToolResult) {
	if len(r) == 0 {
		return
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			text.Text = r.redact(text.Text)
		}
	}
	if encoded, _ := json.Marshal(result.StructuredContent); r.redact(string(encoded)) != string(encoded) {
		result.StructuredContent = nil
	}
}

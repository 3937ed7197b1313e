package browsertools

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

const (
	maskedPassword = "[masked]"
	// minMasked keeps a very short password from blotting out ordinary text, which would also give it away.
	minMasked = 4
)

var secretReference = regexp.MustCompile(`\{\{\s*secret:\s*([^{}\s]*)\s*\}\}`)

// Input turns an agent's text into input for a field, filling in each
// {{secret:NAME}} and keeping to the origins that all of them allow.
func Input(policy contract.BrowserPolicy, text string) (input browser.Input, err error) {
	input.Text = secretReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := secretReference.FindStringSubmatch(reference)[1]
		secret, ok := policy.Secrets[name]
		if !ok {
			err = fmt.Errorf("there is no secret %q; this agent has: %s", cut(name, 100), cmp.Or(strings.Join(slices.Sorted(maps.Keys(policy.Secrets)), ", "), "none"))
		}
		if !input.Secret {
			input.Secret, input.Origins = true, slices.Clone(secret.Origins)
		}
		input.Origins = slices.DeleteFunc(input.Origins, func(origin string) bool { return !slices.Contains(secret.Origins, origin) })
		return secret.Value
	})
	return input, err
}

// Mask replaces the policy's secrets, and passwords that a user has typed, in their usual encodings.
func (s *Service) Mask(policy contract.BrowserPolicy, text string) string {
	typedByUser, _ := s.engine.Passwords()
	return mask(text, policy.Secrets, typedByUser)
}

// maskTraffic masks every password, and anything under a name that suggests one.
func (r *request) maskTraffic(text string) string {
	user, others := r.engine.Passwords()
	text = mask(text, r.policy.Secrets, append(user, others...))
	for _, pattern := range passwordFields {
		text = pattern.ReplaceAllString(text, "${1}"+maskedPassword)
	}
	return text
}

const passwordName = `[\w.%\[\]-]*(?:passw(?:or)?d|passphrase|passcode|pwd|secret|\bpass|\bpin)[\w.%\[\]-]*`

var passwordFields = []*regexp.Regexp{
	regexp.MustCompile(`(?im)((?:^|[?&])` + passwordName + `=)[^&\s]+`),
	regexp.MustCompile(`(?i)("` + passwordName + `"\s*:\s*")(?:[^"\\]|\\.)+`),
	regexp.MustCompile(`(?i)(name="` + passwordName + `"\r\n\r\n)[^\r]+`),
	regexp.MustCompile(`(?i)(https?://[^/\s:@]+:)[^/\s@]+(?:@|%40)`),
}

func mask(text string, secrets map[string]contract.Secret, passwords []string) string {
	replacements := map[string]string{}
	for _, password := range passwords {
		if len(password) >= minMasked {
			addSpellings(replacements, password, maskedPassword)
		}
	}
	for name, secret := range secrets {
		addSpellings(replacements, secret.Value, "{{secret:"+name+"}}")
	}
	delete(replacements, "")
	if len(replacements) == 0 {
		return text
	}
	// Longest first, so that one value inside another leaves nothing of the longer.
	spellings := slices.SortedFunc(maps.Keys(replacements), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	shortened := strings.Contains(text, "…")
	for _, spelling := range spellings {
		replacement := replacements[spelling]
		pairs = append(pairs, replacement, replacement, spelling, replacement)
		// Long text is cut before it gets here, perhaps in the middle of a value.
		for n := min(len(spelling)-1, 256); shortened && n >= minMasked; n-- {
			pairs = append(pairs, spelling[:n]+"…", replacement+"…")
		}
	}
	replacer := strings.NewReplacer(pairs...)
	if !slices.ContainsFunc(spellings, likeARef.MatchString) {
		return replacer.Replace(text)
	}
	// A PIN must not break the refs that happen to hold its digits.
	var out strings.Builder
	end := 0
	for _, ref := range refs.FindAllStringIndex(text, -1) {
		out.WriteString(replacer.Replace(text[end:ref[0]]) + text[ref[0]:ref[1]])
		end = ref[1]
	}
	return out.String() + replacer.Replace(text[end:])
}

var (
	likeARef = regexp.MustCompile(`^\d+$`)
	refs     = regexp.MustCompile(`\[(ref=)?e\d+\]|^e\d+$`)
)

var browserEscapes = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*", "+", "%20")

func addSpellings(replacements map[string]string, value, replacement string) {
	query := url.QueryEscape(value)
	spellings := []string{
		value, strings.Join(strings.Fields(value), " "), html.EscapeString(value), url.PathEscape(value),
		query, strings.NewReplacer("%2A", "*", "~", "%7E").Replace(query), browserEscapes.Replace(query),
		jsonText(value), jsonText(jsonText(value)), jsonText(strings.Join(strings.Fields(value), " ")),
	}
	if len(value) >= 8 {
		spellings = append(spellings, base64.RawStdEncoding.EncodeToString([]byte(value)))
	}
	for _, spelling := range spellings {
		replacements[spelling] = replacement
	}
}

func jsonText(value string) string {
	quoted := encodeJSON(value)
	return quoted[1 : len(quoted)-1]
}

// encodeJSON encodes plain data, leaving <, > and & readable.
func encodeJSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // plain data always encodes
	return strings.TrimSuffix(out.String(), "\n")
}

package browsertools

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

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
	text = replaceSpellings(text, spellings, replacements)
	return withoutCutValues(text, spellings)
}

const wordEnds = " \n"

var cutMarks = regexp.MustCompile(`⋯|… \[cut\]`)

// withoutCutValues drops the word before each cut, which may be the start of a value. It does so
// whatever the word is: masking only true starts would confirm guesses one character at a time.
func withoutCutValues(text string, longestFirst []string) string {
	if !strings.Contains(text, "⋯") && !strings.Contains(text, "… [cut]") {
		return text
	}
	var out strings.Builder
	end := 0
	for _, mark := range cutMarks.FindAllStringIndex(text, -1) {
		before := text[end:mark[0]]
		keep := max(strings.LastIndexAny(before, wordEnds)+1, len(before)-len(longestFirst[0]))
		for keep < len(before) && !utf8.RuneStart(before[keep]) {
			keep++
		}
		out.WriteString(withoutEarlierWords(before[:keep], longestFirst) + text[mark[0]:mark[1]])
		end = mark[1]
	}
	return out.String() + text[end:]
}

// withoutEarlierWords drops from the end of text the longest run of words that a spelling starts with.
func withoutEarlierWords(text string, spellings []string) string {
	longest := 0
	for _, spelling := range spellings {
		for n := strings.LastIndexAny(spelling, wordEnds); n > 0; n = strings.LastIndexAny(spelling[:n], wordEnds) {
			if strings.HasSuffix(text, spelling[:n+1]) {
				longest = max(longest, n+1)
			}
		}
	}
	return text[:len(text)-longest]
}

func replaceSpellings(text string, spellings []string, replacements map[string]string) string {
	var pairs []string
	for _, spelling := range spellings {
		replacement := replacements[spelling]
		pairs = append(pairs, replacement, replacement, spelling, replacement)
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

package authz

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestATokenPassesOnlyForItsAudienceKeyAndTime(t *testing.T) {
	keys, _ := NewKeys("one secret", "default")
	otherSecret, _ := NewKeys("another secret", "default")
	otherInstance, _ := NewKeys("one secret", "staging")
	claims := Claims{User: "test:one", Agent: "a", Room: "!r:x", Expires: time.Now().Add(time.Hour).Truncate(time.Second)}
	audiences := []Audience{ForAgent, ForLink, ForSession, ForTicket, ForPreviewTicket, ForPreview}
	for i, signed := range audiences {
		token, _ := keys.Sign(signed, claims)
		for j, wanted := range audiences {
			got, err := keys.Verify(wanted, token)
			if (err == nil) != (i == j) || (err == nil && (got.User != claims.User || got.Room != claims.Room || !got.Expires.Equal(claims.Expires))) {
				t.Errorf("%s as %s: %+v, %v", signed, wanted, got, err)
			}
		}
		for _, stranger := range []*Keys{otherSecret, otherInstance} {
			if _, err := stranger.Verify(signed, token); err == nil {
				t.Error("other keys accepted it")
			}
		}
	}
	claims.Expires = time.Now().Add(-time.Second)
	expired, _ := keys.Sign(ForAgent, claims)
	eternal, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"aud": ForAgent}).SignedString(keys.token)
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{"aud": ForAgent, "exp": 1 << 40}).SignedString(jwt.UnsafeAllowNoneSignatureType)
	for _, token := range []string{expired, eternal, unsigned, ""} {
		if _, err := keys.Verify(ForAgent, token); err == nil {
			t.Errorf("accepted %q", token)
		}
	}
}

func TestUserIDs(t *testing.T) {
	for id, valid := range map[string]bool{
		"@a:example.org": true, "@a/b:[::1]:8448": true, "oidc:Zoë M": true, "local:me": true,
		"": false, "me": false, "@a": false, "@a:evil.example:example.org": false, "local:": false,
		"local:a\nb": false, "local: a": false, "local:" + strings.Repeat("a", 255): false,
	} {
		if (CheckUser(id) == nil) != valid {
			t.Errorf("%q: valid should be %v", id, valid)
		}
	}
}

func TestGlobsMatchWholeIDsExactly(t *testing.T) {
	globs, _ := NewGlobs("@*:example.org", "local:user?")
	for id, want := range map[string]bool{
		"@a/b:example.org": true, "local:user1": true,
		"@a:exampleXorg": false, "@a:example.org.evil": false, "@a:EXAMPLE.org": false, "oidc:@a:example.org": false, "local:user12": false,
	} {
		if globs.Match(id) != want {
			t.Errorf("%q: want %v", id, want)
		}
	}
	if none, _ := NewGlobs(); none.Match("") {
		t.Error("no pattern matched something")
	}
}

func FuzzGlobs(f *testing.F) {
	f.Add("@*:example.org", "@a:example.org")
	f.Add(`a:\?|(b`, `a:\x|(b`)
	var matches func(pattern, text []rune) bool
	matches = func(pattern, text []rune) bool {
		switch {
		case len(pattern) == 0:
			return len(text) == 0
		case pattern[0] == '*':
			return matches(pattern[1:], text) || len(text) > 0 && matches(pattern, text[1:])
		}
		return len(text) > 0 && (pattern[0] == '?' || pattern[0] == text[0]) && matches(pattern[1:], text[1:])
	}
	f.Fuzz(func(t *testing.T, pattern, user string) {
		globs, err := NewGlobs(pattern)
		if err != nil || CheckUser(user) != nil || strings.Count(pattern, "*") > 3 {
			return
		}
		if got := globs.Match(user); got != matches([]rune(pattern), []rune(user)) {
			t.Fatalf("%q on %q is %v", pattern, user, got)
		}
	})
}

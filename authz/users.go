package authz

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxIDLength is Matrix's bound on its ids, and ours on every user id.
const maxIDLength = 255

var (
	matrixUserPattern = regexp.MustCompile(`^@[!-9;-~]+:(` + serverNameSyntax + `)$`)
	serverNamePattern = regexp.MustCompile(`^` + serverNameSyntax + `$`)
	sourcedPattern    = regexp.MustCompile(`^[a-z][a-z0-9_-]*:\S(.*\S)?$`)
	roomPattern       = regexp.MustCompile(`^![!-~]+$`)
)

const serverNameSyntax = `(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?`

// CheckUser accepts a Matrix id or <source>:<subject>. Its error does not repeat the id.
func CheckUser(id string) error {
	wellFormed := len(id) <= maxIDLength && utf8.ValidString(id) && !strings.ContainsFunc(id, unicode.IsControl)
	if !wellFormed || (MatrixServer(id) == "" && !sourcedPattern.MatchString(id)) {
		return errors.New("a user id is a Matrix id such as @name:example.org, or <source>:<subject> such as local:name, in at most 255 bytes")
	}
	return nil
}

// MatrixServer returns the server name of a Matrix user id, or "" for anything else.
func MatrixServer(id string) string {
	if match := matrixUserPattern.FindStringSubmatch(id); match != nil && len(id) <= maxIDLength {
		return match[1]
	}
	return ""
}

// IsRoomID reports whether id is a Matrix room id. An alias is not.
func IsRoomID(id string) bool { return len(id) <= maxIDLength && roomPattern.MatchString(id) }

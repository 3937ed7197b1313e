package apps

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/shorten"
)

const (
	keptOutputBytes = 256 << 10
	maxLineBytes    = 2000
	minSecretBytes  = 6
	redacted        = "[redacted]"
	// floodPause slows an app that prints without end to a few megabytes a second.
	floodPause = 5 * time.Millisecond
)

// console holds the end of what an app has printed.
type console struct {
	mu      sync.Mutex
	output  []byte
	dropped int  // whole lines
	midLine bool // output begins within a line
}

func (c *console) drain(from io.Reader) {
	chunk := make([]byte, 16<<10)
	for {
		n, err := from.Read(chunk)
		c.add(chunk[:n])
		if err != nil {
			return
		}
		if n == len(chunk) {
			time.Sleep(floodPause)
		}
	}
}

func (c *console) add(chunk []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.output = append(c.output, chunk...)
	if excess := len(c.output) - keptOutputBytes; excess > keptOutputBytes/4 {
		c.dropped += bytes.Count(c.output[:excess], []byte("\n"))
		c.midLine = c.output[excess-1] != '\n'
		c.output = c.output[:copy(c.output, c.output[excess:])]
	}
}

// tail returns up to limit last lines, and how many there have been. mask sees
// the text before any line is cut, since a cut could hide a secret from it.
func (c *console) tail(limit int, mask func(string) string) (lines []string, total int) {
	c.mu.Lock()
	text, total, midLine := string(c.output), c.dropped, c.midLine
	c.mu.Unlock()
	if midLine { // it may have lost the name that marks a secret
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		text = "[the start of this line is gone]" + text[end:]
	}
	if text == "" {
		return []string{}, total
	}
	lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	total += len(lines)
	text = strings.Join(lines[max(len(lines)-limit, 0):], "\n")
	lines = strings.Split(mask(terminalCodes.ReplaceAllString(text, "")), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		line = redact(line[strings.LastIndexByte(line, '\r')+1:]) // as a progress bar would end up
		lines[i] = strings.ToValidUTF8(shorten.Marked(line, maxLineBytes, "… [cut]"), "\uFFFD")
	}
	return lines, total
}

const secretWords = `password|passwd|pwd|secret|token|api[_-]?key|(?:access|private)[_-]?key|connection[_-]?string`

var (
	terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]`)
	secretName    = regexp.MustCompile(`(?i)` + secretWords)
	secretValues  = []*regexp.Regexp{
		regexp.MustCompile(`(?i)((?:connection[_-]?strings?\w*|authorization|cookie)\\?["']?\s*[:=]\s*).+()`),
		regexp.MustCompile(`(?i)((?:` + secretWords + `)(?:[_-]?key(?:_base)?)?\\?["']?\s*(?:=>|[:=])\s*)(?:"(?:[^"\\]|\\.)*"?|'[^']*'?|\S+)()`),
		regexp.MustCompile(`(?i)(://)[^/\s:@]*:[^/\s]*(@)`),
	}
)

// redact removes the values that their names mark as secret, and credentials in URLs.
func redact(line string) string {
	for _, pattern := range secretValues {
		line = pattern.ReplaceAllString(line, "${1}"+redacted+"${2}")
	}
	return line
}

// secretsIn returns the values of the variables whose names mark them as secret, longest
// first. Each line of a value counts by itself, since a console may show only some.
func secretsIn(env []string) (secrets []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if !secretName.MatchString(name) || name == "PWD" || name == "OLDPWD" {
			continue
		}
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecretBytes {
				secrets = append(secrets, line)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

package browser

import (
	"context"
	"crypto/rand"
	"embed"
	"strconv"
	"strings"
	"sync"
	"time"
)

// worldName names the isolated world in which the page script runs.
const worldName = "computer"

//go:embed page/*.js
var scripts embed.FS

// script returns an embedded file as a classic script, without its comments.
// A regular expression would hold up a browser's start.
func script(name string) string {
	source, _ := scripts.ReadFile("page/" + name) // embedded
	var code, classic strings.Builder
	for rest := string(source); rest != ""; {
		before, comment, _ := strings.Cut(rest, "/**")
		code.WriteString(before)
		_, rest, _ = strings.Cut(comment, "*/")
	}
	for line := range strings.Lines(code.String()) {
		if !strings.HasPrefix(line, "import ") && !strings.HasPrefix(line, "export {") && !strings.HasPrefix(strings.TrimSpace(line), "//") {
			classic.WriteString(strings.TrimPrefix(line, "export "))
		}
	}
	return classic.String()
}

var engineScript = sync.OnceValue(func() string {
	var joined strings.Builder
	for _, name := range []string{"dom", "aria", "names", "drawn", "sight", "print", "suspects", "recycled", "later", "snapshot", "surface", "pointer", "passwords", "forms", "typing", "given", "locate", "state", "read", "unroll", "prompts", "main"} {
		joined.WriteString(script(name + ".js"))
	}
	return enclosed(joined.String())
})

// pageWorldScript is the part that runs among the page's own scripts.
var pageWorldScript = sync.OnceValue(func() string {
	return enclosed(`const channel = "CHANNEL";` + script("pageworld.js"))
})

// shimScripts are by whether the browser is shared with DevTools clients, which set passkeys and permissions themselves.
var shimScripts = sync.OnceValue(func() map[bool]string {
	common := script("shims.js") + script("handles.js")
	return map[bool]string{true: enclosed(common), false: enclosed(common + script("asks.js"))}
})

// channel is unknown to pages, so that they cannot listen in.
var channel = rand.Text()

func enclosed(source string) string {
	return "(() => {'use strict';" + strings.Replace(source, `"CHANNEL"`, strconv.Quote(channel), 1) + "})()"
}

// runScript calls the function in an embedded file, in our world of the main document.
func (t *Tab) runScript(ctx context.Context, name string, argument any, limit time.Duration, result any) error {
	d, err := t.main.document(ctx, limit)
	if err != nil {
		return err
	}
	return d.await(ctx, d.callFunction(script(name), argument), limit, result)
}

package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/internal/tool"
	"github.com/caddy-computers/caddy-computers/tests/harness"
)

// cost counts the characters of tools' names, arguments and replies, and the time that the calls took.
type cost struct {
	calls, characters int
	time              time.Duration
}

func (c *cost) add(more cost) {
	*c = cost{c.calls + more.calls, c.characters + more.characters, c.time + more.time}
}

// driver plays a model that makes no mistake, but that can act only on what a reply has shown it.
type driver struct {
	b   testing.TB
	ask func(tool string, args harness.Args) string
	// act takes steps whose targets are refs. next is what the model will look for afterwards.
	act func(d *driver, steps []step, next turn)
	// remembers says that the refs of earlier replies may still hold.
	remembers bool

	replies []string
	cost
}

func (d *driver) call(name string, args harness.Args) {
	began := time.Now()
	d.count(name, args, d.ask(name, args), began)
}

func (d *driver) count(name string, args harness.Args, reply string, began time.Time) {
	sent, took := name+tool.Encode(args), time.Since(began)
	d.replies = append(d.replies, reply)
	d.add(cost{1, utf8.RuneCountInString(sent + reply), took})
	if os.Getenv("BENCH_TRANSCRIPT") != "" {
		fmt.Printf(">>> %s (%d bytes, %v)\n%s\n", sent, len(reply), took.Round(time.Millisecond), reply)
	}
}

// patternOf matches a step's target up to its ref. That of a mere look needs none.
func patternOf(s step) *regexp.Regexp {
	pattern := "(?:" + strings.ReplaceAll(s.target, " > ", ")(?s:.*?)(?:") + ")"
	if s.verb != "look" {
		pattern += `.*?\[ref=(\w+)\]`
	}
	return regexp.MustCompile(pattern)
}

// listed matches the lines that show the page, and not those that repeat a search or tell what is gone.
var listed = regexp.MustCompile(`(?m)^"? *- .*`)

// resolve gives the steps their refs from the latest replies, or reports that they do not show all.
func resolve(steps []step, replies []string) (resolved []step, shown bool) {
	for _, s := range steps {
		var match []string
		for _, reply := range slices.Backward(replies) {
			if match = patternOf(s).FindStringSubmatch(strings.Join(listed.FindAllString(reply, -1), "\n")); match != nil {
				break
			}
		}
		if match == nil {
			return nil, false
		}
		resolved = append(resolved, step{s.verb, match[len(match)-1], s.text})
	}
	return resolved, true
}

// sought is a pattern for the lines that a turn needs.
func sought(t turn) string {
	var parts []string
	for _, s := range t.steps {
		parts = append(parts, strings.Split(s.target, " > ")...)
	}
	return strings.Join(parts, "|")
}

// look reads a new page whole, and searches one that the model knows, unless the last reply has shown enough.
// A look that came too early costs only its time, so that a slow machine costs no product a call.
func (d *driver) look(t turn) []step {
	known := d.replies[len(d.replies)-1:]
	if d.remembers && (!t.newPage || strings.Contains(known[0], "as before")) {
		known = d.replies
	}
	steps, shown := resolve(t.steps, known)
	if shown {
		return steps
	}
	name, args := "browser_find", harness.Args{"regex": sought(t)}
	if t.newPage {
		name, args = "browser_snapshot", harness.Args{}
	}
	var reply string
	began := time.Now()
	defer func() {
		if !shown {
			d.b.Logf("the last look showed:\n%s", reply)
		}
	}()
	testenv.Eventually(d.b, "the page shows "+sought(t), func() bool {
		reply = d.ask(name, args)
		steps, shown = resolve(t.steps, []string{reply})
		return shown
	})
	d.count(name, args, reply, began)
	return steps
}

func (d *driver) perform(t task) cost {
	turns := append(slices.Clone(t.turns), onSamePage(step{verb: "look", target: t.confirmation}))
	steps := []step{{verb: "open", text: t.url}}
	for _, next := range turns {
		d.act(d, steps, next)
		steps = d.look(next)
	}
	return d.cost
}

// callsFor returns the fewest calls of Playwright's tools that take the steps, each as a step of a batch.
func callsFor(steps []step) (calls []harness.Args) {
	add := func(name string, args harness.Args) {
		calls = append(calls, harness.Args{"tool": name, "arguments": args})
	}
	for len(steps) > 0 {
		var fields []harness.Args
		for _, s := range steps {
			kind := map[string]string{"fill": "textbox", "choose": "combobox"}[s.verb]
			if kind == "" {
				break
			}
			fields = append(fields, harness.Args{"target": s.target, "name": "field", "type": kind, "value": s.text})
		}
		switch s := steps[0]; {
		case len(fields) > 1 || s.verb == "choose":
			add("browser_fill_form", harness.Args{"fields": fields})
		case s.verb == "open":
			add("browser_navigate", harness.Args{"url": s.text})
		case s.verb == "fill":
			add("browser_type", harness.Args{"target": s.target, "text": s.text})
		case s.verb == "enter":
			add("browser_type", harness.Args{"target": s.target, "text": s.text, "submit": true})
		default:
			add("browser_"+s.verb, harness.Args{"target": s.target})
		}
		steps = steps[max(len(fields), 1):]
	}
	return calls
}

func oneByOne(d *driver, steps []step, _ turn) {
	for _, call := range callsFor(steps) {
		d.call(call["tool"].(string), call["arguments"].(harness.Args))
	}
}

func inABatch(d *driver, steps []step, next turn) {
	if calls := callsFor(steps); len(calls) > 1 {
		d.call("browser_batch", harness.Args{"steps": calls})
	} else {
		oneByOne(d, steps, next)
	}
}

// asCode has Playwright's server run a program that takes the steps, and returns what the next turn needs.
func asCode(d *driver, steps []step, next turn) {
	code := "async page => { const at = ref => page.locator('aria-ref=' + ref);"
	for _, s := range steps {
		code += strings.NewReplacer("AT", fmt.Sprintf("await at(%q)", s.target), "TEXT", tool.Encode(s.text)).Replace(map[string]string{
			"open": "await page.goto(TEXT);", "click": "AT.click();", "hover": "AT.hover();", "fill": "AT.fill(TEXT);",
			"enter": "AT.fill(TEXT);AT.press('Enter');", "choose": "AT.selectOption(TEXT);",
		}[s.verb])
	}
	result := "seen"
	if !next.newPage {
		result = fmt.Sprintf(`seen.split('\n').filter(line => RegExp(%q).test(line)).join('\n')`, sought(next))
	}
	awaited := "(" + strings.ReplaceAll(next.steps[len(next.steps)-1].target, " > ", ")[^]*(") + ")"
	code += fmt.Sprintf("for (;;) { await page.waitForLoadState(); const seen = await page.ariaSnapshot({mode: 'ai'}); if (RegExp(%q).test(seen)) return %s } }", awaited, result)
	d.call("browser_run_code_unsafe", harness.Args{"code": code})
	// The result comes as a JSON string, and is followed by the program again.
	last := &d.replies[len(d.replies)-1]
	*last, _, _ = strings.Cut(strings.NewReplacer(`\n`, "\n", `\"`, `"`).Replace(*last), "### Ran ")
}

func driveOurs(b testing.TB, apps *harness.WebApps) func() *driver {
	g := harness.Start(b, harness.Config{Grants: "allow_users " + harness.User, Agent: apps.HostPorts})
	tasks := 0
	return func() *driver {
		// Each task is a conversation, so that none gains from the pages of another.
		tasks++
		return &driver{b: b, ask: g.Agent(harness.User, "X-Computer-Thread", fmt.Sprint("task", tasks)).Call, act: inABatch, remembers: true}
	}
}

func drivePlaywright(act func(*driver, []step, turn)) func(testing.TB, *harness.WebApps) func() *driver {
	return func(b testing.TB, _ *harness.WebApps) func() *driver {
		ask, start := newPeerSetting(b).playwrightServer("--headless", "--viewport-size", "1280x720", "--timeout-action", "60000", "--codegen", "none")
		start()
		return func() *driver { return &driver{b: b, ask: ask, act: act} }
	}
}

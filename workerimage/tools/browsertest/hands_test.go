package browsertest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

func TestTypingIsHeardAsAPersonsIs(t *testing.T) {
	const catcher = `<div id="box" style="position:relative;width:300px;height:90px"><textarea id="t" style="position:absolute;width:1px;height:1px;opacity:0"></textarea><p id="drawn">old</p></div>`
	for name, test := range testenv.InOrder(map[string]struct {
		html, text string
		more       args
		want       []string
	}{
		"keys heard on the window": {html: `<input id="t"><script>onkeyup = () => say(t.value + ".")</script>`, text: "ab", want: []string{"said a.", "said ab."}},
		"keys heard in a shadow root": {html: `<div id="h"></div><script>const root = h.attachShadow({ mode: "open" }); root.innerHTML = "<p><input id=t>"
root.addEventListener("keyup", e => say(e.key))</script>`, text: "q", want: []string{"said q"}},
		"keys heard elsewhere": {html: `<input id="t" oninput="say(event.data)"><input onkeyup="say('other')">`, text: "whole", want: []string{"said whole"}},
		"a press":              {html: `<div onclick="say('pressed')"><input id="t"></div>`, text: "a", want: []string{"said pressed", "]: a"}},
		"a press on its cover": {html: `<div style="position:relative" onmousedown="say('pressed')"><input id="t"><i style="position:absolute;inset:0">Hint</i></div>`, text: "a", want: []string{"said pressed", "]: a"}},
		"before the edit":      {html: `<input id="t" onbeforeinput="say(event.inputType)">`, text: "a", want: []string{"said insertText"}},
		"the end of long text": {html: `<textarea id="t" onkeyup="say(value.length)"></textarea>`, text: "one\ntwo", want: []string{"said 7"}},
		"a caret put back late": {html: `<input id="t" onkeydown="" oninput="value = value.toUpperCase(); setSelectionRange(0, 0); requestAnimationFrame(() => setSelectionRange(99, 99))">`,
			text: "abcd", want: []string{"]: ABCD"}},
		"keys counted in a frame": {html: `<input id="t" onkeydown="" oninput="requestAnimationFrame(() => seen.append(value.length))"><p id="seen">`,
			text: "abcdefghi", want: []string{"123456789"}},
		"keys counted a moment later": {html: `<input id="t" onkeydown="setTimeout(() => seen.append(value.length), 10)"><p id="seen">`,
			text: "abcdefghi", want: []string{"123456789"}},
		"boxes of two and three": {html: `<p oninput="const f = event.target; f.value.length == f.maxLength && f.nextSibling?.focus()"><input id="t" maxlength="2"><input maxlength="3" value="999">`,
			text: "12345", want: []string{"]: 12", "]: 345"}},
		"boxes that move on late": {html: `<p oninput="const f = event.target; f.value = f.value.slice(0, 1); f.value && requestAnimationFrame(() => f.nextSibling?.focus())"><input id="t"><input><input>`,
			text: "789", want: []string{"]: 7", "]: 8", "]: 9"}},
		"lines in a chat box": {html: `<textarea id="t" onkeydown="event.key == 'Enter' && say('sent')"></textarea>`, text: "a\nb", more: args{"slowly": true}, want: []string{`]: a\nb`, "!said sent"}},
		"a shell that keeps nothing": {html: `<pre id="o">$ </pre><input id="t" style="opacity:0" onkeydown="o.append(event.key == 'Enter' ? ' [ran]' : event.key); value = ''">`,
			text: "ls", more: args{"submit": true}, want: []string{"$ ls [ran]"}},
		"a hidden field that shows nothing": {html: catcher + `<script>t.oninput = () => t.value = ""</script>`, text: "new", want: []string{"does not show it"}},
		"an editor that only adds":          {html: catcher + `<script>t.oninput = () => drawn.append(t.value)</script>`, text: "new", want: []string{"added at the caret"}},
		"a terminal without a name":         {html: catcher + `<script>drawn.textContent = "me $"; t.onkeydown = e => { e.preventDefault(); drawn.append(e.key) }</script>`, text: "ls", want: []string{"me $ls"}},
		"boxes in two groups": {html: `<div oninput="const all = [...querySelectorAll('input')]; all[all.indexOf(event.target) + 1]?.focus()"><b><input id="t" maxlength="1"><input maxlength="1"></b>-<b><input maxlength="1"></b></div>`,
			text: "456", want: []string{"]: 6"}},
		"a press that opens a dialog": {html: `<input id="t" onclick="d.showModal()"><dialog id="d"><input aria-label="Real"></dialog>`, text: "a", want: []string{`"Real" [active]`, "]: a"}},
		"a canvas":                    {html: `<canvas id="t" tabindex="0" onkeydown="say(event.key)"></canvas>`, text: "hi", want: []string{"said h", "said i", "sent as keys"}},
		"a slider without size":       {html: `<div style="width:200px;height:6px"><input id="t" type="range" style="position:absolute;width:0;height:0" oninput="say(value)"></div>`, text: "60", want: []string{"said 60"}},
		"a spin button in a toolbar": {html: `<div id="t" role="spinbutton" aria-valuenow="1" tabindex="0" onkeydown="event.key == 'ArrowRight' ? say('left it') : event.key == 'ArrowUp' && this.ariaValueNow++">size</div>`,
			text: "3", want: []string{"]: 3", "!left it"}},
		"a spin button of words": {html: `<div id="t" role="spinbutton" aria-valuenow="2" aria-valuetext="May" tabindex="0" style="height:20px"
onkeydown="this.ariaValueText = ['March', 'April', 'May'][this.ariaValueNow = Math.max(0, Math.min(2, +this.ariaValueNow + (event.key == 'ArrowUp' ? 1 : -1)))]"></div>`, text: "march", want: []string{"[now=0]", "]: March"}},
	}) {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.open(say + test.html)
			call := args{"target": "#t", "text": test.text}
			for key, value := range test.more {
				call[key] = value
			}
			a.do("type", call, test.want...)
		})
	}
}

func TestLeavingAField(t *testing.T) {
	a := newAgent(t)
	a.open(say + `<input id="code" onchange="apply.disabled = false"><button id="apply" disabled onclick="say('applied')">Apply</button>
<div style="position:relative"><p><input id="street" oninput="list.hidden = false"></p><ul id="list" hidden style="position:absolute;top:10px;width:400px;height:200px"><li>Mill Lane</ul></div><p><input id="town"></p>`)
	a.do("type", args{"target": "#code", "text": "x"})
	a.do("click", args{"target": "#apply"}, "said applied")
	a.do("fill_form", args{"fields": []args{{"target": "#street", "value": "Mill"}, {"target": "#town", "value": "Upton"}}}, "]: Upton")
}

func TestAFormThatLostItsTextIsNotSent(t *testing.T) {
	a := newAgent(t)
	a.open(say + `<form onsubmit="say('sent ' + subject.value + '.'); reset(); return false"><input id="subject" aria-label="Subject"><button>Send</button></form>
<p id="late" onmouseenter="subject.value = ''" style="margin-top:300px">Start</p>`)
	for tool, send := range testenv.InOrder(map[string]args{"click": {"target": "button"}, "press_key": {"key": "Enter"}}) {
		a.do("hover", args{"target": "button"})
		a.do("type", args{"target": "#subject", "text": "Parcel"})
		a.do("hover", args{"target": "#late"})
		a.fails(tool, send, `emptied textbox "Subject"`)
		a.do("type", args{"target": "#subject", "text": tool})
		a.do(tool, send, "said sent "+tool+".")
		a.do(tool, send, "said sent .")
	}
}

func TestAFieldOffThePage(t *testing.T) {
	a := newAgent(t)
	page := a.open(`<p style="position:absolute;left:-5000px"><input aria-label="Trap"></p><input aria-label="Clear" style="opacity:0"><div id="s" style="height:50px;overflow:auto"><input aria-label="Above"><p style="height:3000px"></div><script>s.scrollTop = 2000</script>`)
	a.holds(page, `"Trap" [offscreen]`, `"Clear" [invisible]`, `"Above" [ref`)
	a.fails("type", args{"target": a.ref(page, "Trap"), "text": "x"}, "no person can reach it")
	a.do("type", args{"target": a.ref(page, "Above"), "text": "x"}, "]: x")
}

func TestDrawnLists(t *testing.T) {
	a := newAgent(t)
	a.open(say + `<ul id="extras" role="listbox" aria-multiselectable="true" onclick="const on = event.target.ariaSelected != 'true'
if (!event.ctrlKey) for (const o of children) o.ariaSelected = false
event.target.ariaSelected = on"><li role="option" aria-selected="true">Milk<li role="option">Sugar<li role="option">Ice</ul>
<input id="fruit" role="combobox" aria-controls="g" aria-expanded="true"><div id="g" role="grid" onclick="say(event.target.textContent)"><div role="row"><div role="gridcell">Fig</div></div></div>`)
	a.do("select_option", args{"target": "#extras", "values": []string{"Sugar", "Ice"}})
	a.do("snapshot", args{}, `"Sugar" [selected]`, `"Ice" [selected]`, `!"Milk" [selected]`)
	a.do("select_option", args{"target": "#fruit", "values": "Fig"}, "said Fig")
}

func TestThePointerSetsOffBeforeItJumps(t *testing.T) {
	a := newAgent(t)
	a.open(`<p style="margin-top:400px">Rest`)
	a.do("hover", args{"target": "p"})
	a.open(say + `<div onclick="say(hot)"><p onmouseenter="hot = 'A'">A</p><p id="b" onmouseenter="hot = 'B'">B</p></div><script>addEventListener("mousemove", () => hot = "A", { once: true })</script>`)
	a.do("click", args{"target": "#b"}, "said B")
}

func TestAnIconThatIsSwappedUnderThePointer(t *testing.T) {
	a := newAgent(t)
	const picture = `<svg xmlns='http://www.w3.org/2000/svg' width='20' height='20'/>`
	path := a.page("")
	a.handle(path, func(w http.ResponseWriter, r *http.Request) {
		answerOnceWaiting(w, r)
		w.Header().Set("Content-Type", "image/svg+xml")
		fmt.Fprint(w, picture)
	})
	a.open(say + `<style>i { content: url("data:image/svg+xml,` + picture + `") } #t:hover { content: url(` + path + `) }</style>
<p style="margin-left:700px"><i id="t" onclick="say('hit')"></i><i onclick="say('neighbour')"></i></p>`)
	a.do("click", args{"target": "#t"}, "said hit", "!said neighbour")
}

func TestWheelInATextarea(t *testing.T) {
	a := newAgent(t)
	a.open(`<textarea rows="2">` + strings.Repeat("line\n", 20) + `</textarea>`)
	a.do("hover", args{"target": "textarea"})
	a.do("mouse_wheel", args{"deltaY": 40}, "[scroll=40/", "!Nothing moved")
}

func TestDragsThatTakeAHand(t *testing.T) {
	const boxes = `<body style="user-select:none"><div id="card" style="height:40px">One</div><div id="zone" style="height:40px">Two</div>`
	for name, html := range testenv.InOrder(map[string]string{
		"past the middle": boxes + `<script>onmouseup = e => e.y > zone.offsetTop + 20 && say("moved")</script>`,
		"after a timer":   boxes + `<script>let timer, lifted; card.onpointerdown = () => timer = setTimeout(() => lifted = true, 400); onpointermove = () => clearTimeout(timer); zone.onpointerup = () => lifted && say("moved")</script>`,
		"to a zone that appears": `<div id="card" draggable="true" ondragstart="setTimeout(() => zone.hidden = false)">One</div>
<div id="zone" hidden style="margin-top:99px" ondragover="return false" ondrop="say('moved')">Bin</div>`,
		"to a zone that is made": `<div id="card" draggable="true" ondragstart="this.after(plan.content)">One</div>
<template id="plan"><div id="zone" style="margin-top:99px" ondragover="return false" ondrop="say('moved')">Bin</div></template>`,
		"to a zone that makes way": boxes + `<script>onmousemove = e => { if (e.buttons) zone.style.marginTop = "200px" }; zone.onmouseup = () => say("moved")</script>`,
	}) {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.open(say + html)
			if strings.Contains(html, "<template") { // the first search for it is in vain, and the second need not wait
				a.limit(func(l *browser.Limits) { l.Actionable = 0 })
			}
			a.do("drag", args{"startTarget": "#card", "endTarget": "#zone"}, "said moved")
		})
	}
}

func TestADragThatFailsClicksNothing(t *testing.T) {
	a := newAgent(t)
	a.open(say + `<button onclick="say('click')">One</button><p id="zone" hidden>Bin`)
	a.refuses("drag", args{"startTarget": "button", "endTarget": "#zone"}, "cannot drop there", "not visible")
	a.do("click", args{"target": "button"})
	if page := a.do("snapshot", args{}); strings.Count(page, "said click") != 1 {
		t.Errorf("want one click:\n%s", page)
	}
}

func TestAClickIsAnsweredWithWhatTheNextFrameDraws(t *testing.T) {
	for name, later := range testenv.InOrder(map[string]string{
		"a callback":  `requestAnimationFrame(() => say('later'))`,
		"an observer": `new ResizeObserver(() => window.told ||= !say('later')).observe(this)`,
	}) {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			a.open(say + `<button onclick="say('now'); ` + later + `">Go</button>`)
			a.do("click", args{"target": "button"}, "said now", "said later")
		})
	}
}

func TestModifiersAndPathsOfThePointer(t *testing.T) {
	a := newAgent(t)
	a.open(say + `<script>onmousemove = e => e.buttons && e.x == 300 && e.y == 200 && say("corner " + e.altKey); onclick = e => e.shiftKey && say("shift click")
addEventListener("wheel", e => say("wheel " + e.ctrlKey))</script>`)
	a.do("mouse_drag_xy", args{"startX": 100, "startY": 200, "path": []args{{"x": 300, "y": 200}}, "endX": 300, "endY": 400, "modifiers": []string{"Alt"}}, "said corner true")
	a.do("mouse_click_xy", args{"x": 9, "y": 9, "modifiers": []string{"Shift"}}, "said shift click")
	a.do("mouse_wheel", args{"deltaY": -200, "modifiers": []string{"Control"}})
	a.shows("said wheel true")
	a.do("evaluate", args{"function": "'zoom ' + devicePixelRatio + '.'"}, "zoom 1.")
	a.fails("mouse_drag_xy", args{"startX": 1, "startY": 1, "path": []args{{"x": 9000, "y": 1}}, "endX": 2, "endY": 2}, "outside the viewport")
}

func TestTypingAtTheCaret(t *testing.T) {
	a := newAgent(t)
	a.open(`<iframe src="` + a.siteB + a.page(say+`<form onsubmit="say('sent ' + f.value); return false"><input id="f"></form>`) + `"></iframe>`)
	a.do("press_sequentially", args{"text": "x"}, "No element has the focus")
	a.do("type", args{"target": "#f", "text": "ad"})
	a.do("press_key", args{"key": "ArrowLeft"})
	a.do("press_sequentially", args{"text": "bc", "submit": true})
	a.shows("said sent abcd")
	a.fails("press_sequentially", args{"text": strings.Repeat("x", 1001)}, "at most 1000")
}

func TestASecretAtTheCaret(t *testing.T) {
	a := alone(t)
	a.hasSecret("zebra-crossing")
	secret := args{"text": "{{secret:KEY}}"}
	const field = `<input id="f" oninput="say(value.length + ' long')">`
	a.open(say + field + `<div style="height:90px"><textarea style="opacity:0" oninput=""></textarea></div><iframe src="` + a.siteB + a.page(say+`<input id="other">`) + `"></iframe>`)
	a.fails("press_sequentially", secret, "only be typed into a text field")
	a.fails("keydown", args{"key": "{{secret:KEY}}"}, "only be typed into a field")
	a.fails("type", args{"target": "textarea", "text": "{{secret:KEY}}"}, "draw it on the screen")
	a.do("click", args{"target": "#other"})
	a.fails("press_sequentially", secret, "may not be typed into a page of "+a.siteB)
	a.do("type", args{"target": "#f", "text": "id:"})
	a.do("press_sequentially", secret, "said 17 long", "[filled]", "!zebra")
	a.learnsNothing("zebra")
	a.scriptsAreRefused()
}

func TestAGuessSentAsKeysLooksLikeAnyOther(t *testing.T) {
	a := alone(t)
	a.hasSecret("zebra-crossing")
	a.open(`<input><canvas tabindex="0" onkeydown="echo.append(event.key)"></canvas><p id="echo"></p>`)
	a.do("type", args{"target": "input", "text": "{{secret:KEY}}"})
	a.do("type", args{"target": "canvas", "text": "zebra-crossing"}, "!masked")
}

func TestHeldKeysAreLetGoForAUser(t *testing.T) {
	a := newAgent(t)
	a.open(say + `<button style="position:fixed;right:0" onclick="say('click ' + event.shiftKey)" onmouseup="say('button up')">Go</button>
<script>onkeydown = e => say("down " + e.key); onkeyup = e => say("up " + e.key)</script>`)
	a.do("keydown", args{"key": "Shift"}, "said down Shift", "!said up")
	a.do("press_key", args{"key": "a"}, "said down A", "!up Shift")
	a.do("click", args{"target": "button"}, "said click true")
	a.do("keyup", args{"key": "Shift"}, "said up Shift")
	a.do("keydown", args{"key": "w"})
	a.do("mouse_down", args{})
	a.take()
	page := a.shows("said up w")
	a.handBack()
	a.holds(page, "were let go, since a user took control", "!click false")
	if strings.Count(page, "said button up") != 2 {
		t.Errorf("the button is still down:\n%s", page)
	}
}

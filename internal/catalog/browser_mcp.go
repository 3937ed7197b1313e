package catalog

import (
	"sync"

	"github.com/caddy-computers/caddy-computers/internal/contract"
)

type browserMCPTool struct {
	name, group string
	readOnly    bool
	description string
	input       browserSchema
}

// browserMCPTools has the names and parameters of Playwright MCP's tools.
var browserMCPTools = sync.OnceValue(func() []browserMCPTool {
	type p = browserSchema
	var (
		object, targeted, list, choice = browserObject, browserTargeted, browserList, browserChoice

		text    = func(description string) p { return browserValue("string", description) }
		flag    = func(description string) p { return browserValue("boolean", description) }
		number  = func(description string) p { return browserValue("number", description) }
		integer = func(description string) p { return browserValue("integer", description) }

		saveAs = text("Workspace file to save the whole result in, instead of returning it")
		button = choice("Default left", "left", "right", "middle")
		paths  = list("Workspace files", text(""))
		x, y   = number("CSS pixels from the viewport's left"), number("CSS pixels from its top")
	)
	const vision = contract.GroupVision
	return []browserMCPTool{
		{"browser_navigate", "", false, "Open an http(s) URL in the current tab. Returns the page's snapshot, with refs to act on. Later actions return only what changed.",
			object(p{"url": text("")}, "url")},
		{"browser_navigate_back", "", false, "Go back one page.", object(p{})},
		{"browser_close", "", false, "Close the browser and all its tabs. Sign-ins are kept.", object(p{})},
		{"browser_resize", "", false, "Set the size of the current tab's viewport.", object(p{"width": number(""), "height": number("")}, "width", "height")},
		{"browser_tabs", "", false, "List, open, close or select tabs.", object(p{
			"action": choice("", "list", "new", "close", "select"), "index": integer("From 0; close defaults to the current tab"), "url": text("For new"),
		}, "action")},
		{"browser_wait_for", "", true, "Wait for text to show or go (up to 30 s), or for a time. Actions already wait for what they start.", object(p{
			"time": number("Seconds, at most 60. With text or textGone, the longest wait"), "text": text(""), "textGone": text(""),
		})},
		{"browser_handle_dialog", "", false, "Answer the open alert, confirm, prompt or beforeunload dialog.",
			object(p{"accept": flag(""), "promptText": text("For a prompt")}, "accept")},
		{"browser_emulate_media", "", false, "Override CSS media in the current tab. \"default\" ends an override.", object(p{
			"colorScheme":   choice("", "light", "dark", "no-preference", "default"),
			"reducedMotion": choice("", "reduce", "no-preference", "default"),
			"forcedColors":  choice("", "active", "none", "default"),
			"contrast":      choice("", "more", "less", "no-preference", "default"),
			"media":         choice("", "screen", "print", "default"),
		})},

		{"browser_snapshot", "", true, "Read the page, frames included, as an outline of roles, names, values and refs. Better than a screenshot for acting.", object(p{
			"target": text("Ref or CSS selector: read only this part"), "depth": integer("Levels to show"), "boxes": flag("Add [box=x,y,width,height]"),
			"offset": integer("Lines to skip, to go on after a cut"), "filename": saveAs,
		})},
		{"browser_find", "", true, "Search the whole snapshot, however long. Returns matching lines with their refs and surroundings.", object(p{
			"text": text("Substring, in any letter case"), "regex": text("RE2 pattern or /pattern/i, instead of text"), "filename": saveAs,
		})},
		{"browser_evaluate", contract.GroupEvaluate, false, "Run JavaScript in the page and return the result as JSON.", object(targeted(p{
			"function": text("() => …, or (element) => … with a target; may be async"), "filename": saveAs,
		}), "function")},
		{"browser_console_messages", "", true, "Read the tab's console messages and uncaught errors.", object(p{
			"level": choice("Least severe level to include; default info", "error", "warning", "info", "debug"), "all": flag("Include earlier pages"), "filename": saveAs,
		})},
		{"browser_network_requests", contract.GroupNetwork, true, "List the page's requests, numbered.", object(p{
			"static": flag("Include images, fonts, styles and scripts that loaded"), "filter": text("RE2 pattern for the URL"), "filename": saveAs,
		})},
		{"browser_network_request", contract.GroupNetwork, true, "Show one request's headers, or one part of it. Credentials are masked.", object(p{
			"index": integer("Its number in the list"), "part": choice("", "request-headers", "request-body", "response-headers", "response-body"), "filename": saveAs,
		}, "index")},

		{"browser_click", "", false, "Click an element, scrolling to it first.", object(targeted(p{
			"doubleClick": flag(""), "button": button, "modifiers": list("", choice("", "Alt", "Control", "ControlOrMeta", "Meta", "Shift")),
		}), "target")},
		{"browser_hover", "", false, "Move the pointer over an element.", object(targeted(nil), "target")},
		{"browser_type", "", false, "Replace the text of a field or editor. Dates are YYYY-MM-DD. {{secret:NAME}} types a secret that the operator has set up.", object(targeted(p{
			"text": text(""), "submit": flag("Press Enter afterwards"), "slowly": flag("Key by key, for pages that react to keys"),
		}), "target", "text")},
		{"browser_press_key", "", false, "Press a key or chord on the focused element.", object(p{"key": text("Such as a, Enter, ArrowDown or Control+A")}, "key")},
		{"browser_select_option", "", false, "Choose options in a drop-down or list.", object(targeted(p{"values": list("Labels or values", text(""))}), "target", "values")},
		{"browser_drag", "", false, "Drag one element onto another.", object(p{
			"startTarget": text("Ref or CSS selector"), "endTarget": text("Ref or CSS selector"), "startElement": text("In words"), "endElement": text("In words"),
		}, "startTarget", "endTarget")},
		{"browser_fill_form", "", false, "Fill several fields in order.", object(p{"fields": list("", object(targeted(p{
			"name": text("The field in words"), "type": choice("", "textbox", "checkbox", "radio", "combobox", "slider"),
			"value": text("Text, a number, an option's label, or true or false"),
		}), "target", "value"))}, "fields")},

		{"browser_mouse_move_xy", vision, false, "Move the pointer to a position.", object(p{"x": x, "y": y}, "x", "y")},
		{"browser_mouse_click_xy", vision, false, "Click at a position, as seen in a viewport screenshot.", object(p{
			"x": x, "y": y, "button": button, "clickCount": integer("Default 1"), "delay": number("Milliseconds to hold the button"),
		}, "x", "y")},
		{"browser_mouse_drag_xy", vision, false, "Drag from one position to another.", object(p{
			"startX": number(""), "startY": number(""), "endX": number(""), "endY": number(""),
		}, "startX", "startY", "endX", "endY")},
		{"browser_mouse_down", vision, false, "Press a mouse button and hold it.", object(p{"button": button})},
		{"browser_mouse_up", vision, false, "Release a mouse button.", object(p{"button": button})},
		{"browser_mouse_wheel", vision, false, "Scroll what is under the pointer, or else the page's main scrolling area.", object(p{
			"deltaX": number("Pixels to the right"), "deltaY": number("Pixels down"),
		})},

		{"browser_take_screenshot", "", true, "Capture the viewport, the whole page or one element.", object(targeted(p{
			"type": choice("Default png, or as filename ends", "png", "jpeg", "webp"), "scale": choice("Both are the same here", "css", "device"),
			"fullPage": flag(""), "filename": saveAs,
		}))},
		{"browser_pdf_save", contract.GroupPDF, true, "Print the page to a PDF in the workspace. To get a PDF from the web, just open it: it downloads.",
			object(p{"filename": text("Workspace file")})},
		{"browser_file_upload", "", false, "Give files to the open file chooser; no paths cancels it. Or name the file input, or its button, as target.",
			object(targeted(p{"paths": paths}))},
		{"browser_drop", "", false, "Drop files or data on an element, as if dragged from another program.", object(targeted(p{
			"paths": paths, "data": p{"type": "object", "description": "Text by media type, such as text/plain", "additionalProperties": text("")},
		}), "target")},
	}
})

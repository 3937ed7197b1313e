package catalog

import (
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// withDialogs adds the answer to the dialogs that an action opens.
func withDialogs(properties browserSchema) browserSchema {
	return withProperties(properties, browserSchema{
		"acceptDialogs": browserValue("boolean", "Answer OK to a confirm or prompt that this opens; by default it is dismissed"),
		"promptText":    textValue("Answer OK to a prompt, with this text"),
	})
}

func flowSchema() browserSchema {
	type p = browserSchema
	text := textValue("")
	target := browserObject(p{
		"role": text, "name": textValue("Accessible name, with role"), "label": text, "testId": text, "text": text, "selector": textValue("CSS, the last resort"),
		"x": integerValue("GUI apps"), "y": integerValue("GUI apps"),
	})
	expectations := browserList("At least one", browserObject(p{
		"kind":   browserChoice("GUI apps take Running and Visible", "Url", "Title", "Text", "Visible", "Running"),
		"value":  textValue("Url: a path with its query, or a whole URL. Title: all of it. Text: a part of the page's"),
		"target": target,
	}, "kind"))
	return browserObject(p{
		"id": textValue("Of a flow to replace"), "application": textValue(applicationHelp), "name": text, "description": text,
		"initialPath": textValue("Default /"), "initialExpectations": expectations,
		"steps": browserList("1 to 200", browserObject(withDialogs(p{
			"id": text, "description": text, "action": browserChoice("", "Navigate", "Click", "Fill", "Press"), "target": target,
			"value": textValue("The path, text or key"), "expectations": expectations,
		}), "description", "action", "expectations")),
	}, "name", "initialExpectations", "steps")
}

const applicationHelp = "The app's name; may be left out when only one fits"

// validationTools are the tools of /mcp/browser.
var validationTools = sync.OnceValue(func() []*mcp.Tool {
	type p = browserSchema
	tool := func(name, description string, properties p, required ...string) *mcp.Tool {
		return workspaceTool(name, description, withProperties(p{"workspaceId": textValue(workspaceIDHelp)}, properties), required...)
	}
	var (
		selector    = textValue("CSS; the first match counts, visible ones before hidden ones")
		timeout     = integerValue("Default 10000, at most 120000")
		application = textValue(applicationHelp)
		flowID      = textValue("")
		input       = p{"application": application, "generation": integerValue("From desktop_screenshot; refused if the app has restarted since")}
		point       = withProperties(input, p{"x": integerValue("Pixels from the display's left"), "y": integerValue("Pixels from its top")})
	)
	return []*mcp.Tool{
		tool("browser_navigate", "Open a page of a started workspace's app, and get its headings and controls. Each workspace has a browser of its own, which reaches only its allocated ports and hosts that the operator allows.",
			p{"url": textValue("Such as http://localhost:20417/cart, or just /cart for the first web app")}, "url"),
		readingOnly(tool("browser_inspect", "Read the page: title, URL, headings, the start of its text, and its controls with a selector for each.", nil)),
		tool("browser_click", "Click an element, and read the page afterwards.", withDialogs(p{"selector": selector}), "selector"),
		tool("browser_fill", "Replace a field's value, or choose an option of a list. {{secret:NAME}} types a secret that the operator has set up.",
			withDialogs(p{"selector": selector, "text": textValue("")}), "selector", "text"),
		tool("browser_press", "Press a key or chord on the focused element.", withDialogs(p{"key": textValue("Such as Enter, Tab, ArrowDown or Control+A")}), "key"),
		readingOnly(tool("browser_wait_for_selector", "Wait until an element is in the page, visible or not.", p{"selector": textValue("CSS"), "timeoutMs": timeout}, "selector")),
		readingOnly(tool("browser_wait_for_text", "Wait until the page shows a text. Letter case matters.", p{"text": textValue(""), "timeoutMs": timeout}, "text")),
		readingOnly(tool("browser_wait_for_navigation", "Wait until the page has finished loading.", p{"timeoutMs": timeout})),
		readingOnly(tool("browser_screenshot", "Capture the viewport. audit_load_artifact on /mcp/audit loads it again by its artifactId.", nil)),

		readingOnly(tool("desktop_inspect", "Show a GUI app's state, size and generation.", p{"application": application})),
		readingOnly(tool("desktop_screenshot", "Capture a GUI app's display.", p{"application": application})),
		tool("desktop_click", "Click on a GUI app's display.", withProperties(point, p{"button": integerValue("0 left (default), 1 middle, 2 right")}), "generation", "x", "y"),
		tool("desktop_fill", "Click on a GUI app's display, then type. Nothing is cleared first.", withProperties(point, p{"text": textValue("Up to 500 characters")}), "generation", "x", "y", "text"),
		tool("desktop_press", "Press a key or chord in a GUI app.", withProperties(input, p{"key": textValue("Such as Enter, Escape, F5, an X keysym name or Control+s")}), "generation", "key"),

		tool("save_validation_flow", "Save a route through an app, with what must hold after each step, in .agent-up/validation-flows.json.", p{"flow": flowSchema()}, "flow"),
		tool("record_validation_flow", "Save your last navigations, clicks, fills and key presses in a web app as a flow, with locators and expectations filled in.", p{
			"name": textValue(""), "description": textValue(""), "flowId": textValue("Of a flow to replace"),
			"count": integerValue("How many actions; default: those since the last browser_navigate"),
		}, "name"),
		readingOnly(tool("list_validation_flows", "List the saved flows, by name.", p{"application": textValue("Only this app's")})),
		tool("play_validation_flow", "Replay a flow on the running app. A failure gives the step, what was expected, what was found and a screenshot.",
			p{"flowId": flowID, "timeoutMs": integerValue("For each element and expectation; default 10000")}, "flowId"),
		readingOnly(tool("export_validation_flow", "Get a flow as a Playwright test, or null if there is no such flow.", p{"flowId": flowID}, "flowId")),
		tool("delete_validation_flow", "Delete a flow. Returns whether there was one.", p{"flowId": flowID}, "flowId"),
	}
})

package toolbox_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/toolbox"
)

func show(result *mcp.CallToolResult) { fmt.Println(result.Content[0].(*mcp.TextContent).Text) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	workspace, err := os.MkdirTemp("", "workspace")
	check(err)
	defer os.RemoveAll(workspace)
	root, err := os.OpenRoot(workspace)
	check(err)
	defer root.Close()

	box, err := toolbox.New(toolbox.Config{Entries: map[string]toolbox.Entry{
		"shell":      toolbox.Shell{Dir: workspace},
		"filesystem": toolbox.Filesystem{Root: root},
	}})
	check(err)
	defer box.Close()
	check(box.Start(ctx))

	box.Call(ctx, "shell__run_command", json.RawMessage(`{"command": "echo hello > greeting.txt"}`), nil)
	show(box.Call(ctx, "filesystem__read_file", json.RawMessage(`{"path": "greeting.txt"}`), nil))
	// Output: hello
}

func ExampleShell() {
	shell := toolbox.Shell{Allow: []*regexp.Regexp{regexp.MustCompile(`^git\s`)}}
	run := shell.Tools()[0].Handler
	show(run(context.Background(), json.RawMessage(`{"command": "git status; rm -rf x"}`), nil))
	// Output: {"error":"refused: \"rm -rf x\" matches none of the allowed patterns [^git\\s]"}
}

type greeter struct{}

func (greeter) Tools() []toolbox.Tool {
	return []toolbox.Tool{{
		Schema: &mcp.Tool{Name: "greet", Description: "Say hello."},
		Handler: func(context.Context, json.RawMessage, toolbox.Progress) *mcp.CallToolResult {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "hello"}}}
		},
	}}
}

// One toolbox serves a custom provider over HTTP, and another connects to it when the model asks.
func ExampleToolbox_Server() {
	ctx := context.Background()
	served, err := toolbox.New(toolbox.Config{})
	check(err)
	defer served.Close()
	check(served.Add(ctx, "custom", toolbox.Custom{Provider: greeter{}}))
	server := served.Server(&mcp.Implementation{Name: "greeter", Version: "1"})
	site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer site.Close()

	box, err := toolbox.New(toolbox.Config{})
	check(err)
	defer box.Close()
	check(box.Add(ctx, "remote", toolbox.HTTP{URL: site.URL, ServerOptions: toolbox.ServerOptions{Deferred: true}}))
	show(box.Call(ctx, "remote__status", nil, nil))
	show(box.Call(ctx, "remote__status", json.RawMessage(`{"connect": true}`), nil))
	show(box.Call(ctx, "remote__custom__greet", nil, nil))
	// Output:
	// {"status":"unavailable","state":"deferred","error":"the entry is deferred"}
	// {"status":"connected","state":"connected","tools":["remote__custom__greet"]}
	// hello
}

func ExampleLaunchChrome() {
	ctx := context.Background()
	chrome, err := toolbox.LaunchChrome(ctx, toolbox.ChromeOptions{ProfileDir: "profiles/agent"})
	check(err)
	box, err := toolbox.New(toolbox.Config{
		Entries: map[string]toolbox.Entry{"browser": toolbox.Stdio{
			Command: "chrome-devtools-mcp",
			Args:    []string{fmt.Sprintf("--browser-url=http://127.0.0.1:%d", chrome.Port)},
		}},
		Managed: []io.Closer{chrome},
	})
	check(err)
	defer box.Close()
	check(box.Start(ctx))
	check(box.Server(&mcp.Implementation{Name: "desktop", Version: "1"}).Run(ctx, &mcp.StdioTransport{}))
}

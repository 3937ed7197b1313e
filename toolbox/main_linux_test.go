package toolbox

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		if os.Args[2] == "real" {
			fmt.Println("a banner that is no message")
			_ = server.ServeStdio(thirdPartyServer())
		} else {
			serveFault(os.Args[2])
		}
		return
	}
	testenv.RunUnprivileged(m)
}

// thirdPartyServer is built on another MCP implementation than the toolbox's.
func thirdPartyServer() *server.MCPServer {
	s := server.NewMCPServer("third-party", "1", server.WithToolCapabilities(true), server.WithPaginationLimit(2))
	type request = mcpgo.CallToolRequest
	add := func(name string, run func(context.Context, request) *mcpgo.CallToolResult) {
		s.AddTool(mcpgo.NewTool(name), func(ctx context.Context, r request) (*mcpgo.CallToolResult, error) { return run(ctx, r), nil })
	}
	echo := func(_ context.Context, r request) *mcpgo.CallToolResult {
		return mcpgo.NewToolResultText(r.GetString("text", ""))
	}
	add("echo", echo)
	add("image", func(context.Context, request) *mcpgo.CallToolResult {
		return mcpgo.NewToolResultImage("caption", "cGl4ZWxz", "image/png")
	})
	add("fail", func(_ context.Context, r request) *mcpgo.CallToolResult {
		return mcpgo.NewToolResultError("no luck with " + os.Getenv("TOKEN") + r.Header.Get("Authorization"))
	})
	s.AddTool(mcpgo.NewTool("break"), func(context.Context, request) (*mcpgo.CallToolResult, error) { return nil, errors.New("broken") })
	add("grow", func(context.Context, request) *mcpgo.CallToolResult {
		add("grown", echo)
		return mcpgo.NewToolResultText("")
	})
	add("pids", func(context.Context, request) *mcpgo.CallToolResult {
		child := exec.Command("sleep", "600")
		child.Stdout = os.Stdout
		_ = child.Start()
		return mcpgo.NewToolResultText(fmt.Sprint(os.Getpid(), child.Process.Pid))
	})
	// wait reports progress until its file exists, and creates the file if it is cancelled.
	add("wait", func(ctx context.Context, r request) *mcpgo.CallToolResult {
		for file := r.GetString("file", ""); !exists(file); time.Sleep(20 * time.Millisecond) {
			if ctx.Err() != nil {
				_ = os.WriteFile(file, nil, 0o600)
				break
			}
			_ = s.SendNotificationToClient(ctx, "notifications/progress", object{
				"progressToken": r.Params.Meta.ProgressToken, "progress": 1, "total": 2, "message": "waiting",
			})
		}
		return mcpgo.NewToolResultText("done")
	})
	return s
}

// serveFault plays a server with a fault that no library would let it have.
func serveFault(fault string) {
	tools := map[string]string{
		"schemas": `[null, {"name":"array","inputSchema":{"type":"array"}}, {"name":"work"}, {"name":"status"}, {"name":"a.b"},
			{"name":"header","inputSchema":{"type":"object","properties":{"a":{"type":"object","x-mcp-header":"no good"}}}}]`,
		"endless": `[], "nextCursor": "again"`,
	}[fault]
	var input io.Reader = os.Stdin
	if fault == "deaf" {
		input = deafAtCall{}
	}
	for lines := bufio.NewScanner(input); lines.Scan(); {
		var message struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.Unmarshal(lines.Bytes(), &message)
		result := `{}`
		switch {
		case message.ID == nil:
			continue
		case message.Method == "initialize":
			result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"faulty","version":"1"}}`
		case message.Method == "tools/list" && tools != "":
			result = `{"tools":` + strings.ReplaceAll(tools, "\n", "") + `}`
		case message.Method == "tools/list":
			result = `{"tools":[{"name":"work","inputSchema":{"type":"object"}}]}`
		case message.Method != "tools/call":
		case fault == "hang":
			time.Sleep(time.Hour)
		case fault == "flood":
			for {
				fmt.Println(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"x"}}`)
			}
		case fault == "long-line":
			for {
				fmt.Print(strings.Repeat("x", 1<<20))
			}
		case fault == "garbage":
			fmt.Println(`{"jsonrpc": oops`)
			continue
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", message.ID, result)
	}
}

// deafAtCall reads standard input up to the start of a call. It then creates the file "deaf", and hangs.
type deafAtCall struct{}

func (deafAtCall) Read(data []byte) (int, error) {
	n, err := os.Stdin.Read(data)
	if bytes.Contains(data[:n], []byte(`"tools/call"`)) {
		_ = os.WriteFile("deaf", nil, 0o600)
		time.Sleep(time.Hour)
	}
	return n, err
}

func stdioServer(kind string) Stdio {
	self, _ := os.Executable()
	return Stdio{Command: self, Args: []string{"serve", kind}}
}

var must = testenv.Must

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func started(t *testing.T, entries map[string]Entry) *Toolbox {
	t.Helper()
	box, err := New(Config{Entries: entries})
	must(t, err)
	t.Cleanup(func() { box.Close() })
	must(t, box.Start(t.Context()))
	return box
}

func encode(args object) json.RawMessage {
	encoded, _ := json.Marshal(args)
	return encoded
}

func textOf(result *mcp.CallToolResult) (text string) {
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text += part.Text
		}
	}
	return text
}

func succeeds(t *testing.T, box *Toolbox, name string, args object) string {
	t.Helper()
	result := box.Call(t.Context(), name, encode(args), nil)
	if result.IsError {
		t.Fatalf("%s %.200v: %s", name, args, textOf(result))
	}
	return textOf(result)
}

func fails(t *testing.T, box *Toolbox, name string, args object, want string) string {
	t.Helper()
	result := box.Call(t.Context(), name, encode(args), nil)
	if !result.IsError || !strings.Contains(textOf(result), want) {
		t.Errorf("%s %.200v gave %.300q, want an error with %q", name, args, textOf(result), want)
	}
	return textOf(result)
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300q, want %.300q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func names(provider Provider) string {
	var list []string
	for _, tool := range provider.Tools() {
		list = append(list, tool.Schema.Name)
	}
	return strings.Join(list, " ")
}

func stateOf(box *Toolbox, namespace string) State {
	s, _ := box.find(namespace)
	return s.snapshot().state
}

func kill(t *testing.T, pid string) {
	number, err := strconv.Atoi(strings.TrimSpace(pid))
	must(t, err)
	must(t, syscall.Kill(number, syscall.SIGKILL))
}

func awaitEnd(t *testing.T, pids ...string) {
	t.Helper()
	for _, pid := range pids {
		testenv.Eventually(t, "process "+pid+" has ended", func() bool { return !testenv.IsRunning(pid) })
	}
}

// beginWait calls a wait tool, and returns once it has reported progress.
func beginWait(t *testing.T, ctx context.Context, box *Toolbox, name, file string) <-chan *mcp.CallToolResult {
	t.Helper()
	news, result := make(chan struct{}, 1), make(chan *mcp.CallToolResult, 1)
	go func() {
		result <- box.Call(ctx, name, encode(object{"file": file}), func(progress, total float64, message string) {
			if progress == 1 && total == 2 && message == "waiting" {
				notify(news)
			}
		})
	}()
	select {
	case <-news:
	case early := <-result:
		t.Fatalf("no progress came before %q", textOf(early))
	case <-time.After(testenv.Patience):
		t.Fatal("no progress came")
	}
	return result
}

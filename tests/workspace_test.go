package tests

import (
	"testing"

	"github.com/caddy-computers/caddy-computers/internal/harness"
)

func TestWorkspaceStarts(t *testing.T) {
	g := harness.Start(t, harness.Config{Backend: harness.Local(t)})
	agent, orchestration := g.Agent(harness.User), g.AgentOn("/mcp/orchestration", harness.User)
	agent.Write("shop/agent-up.json", `{"applications":[{"name":"web","command":"python3 -m http.server $PORT"},{"name":"clock","kind":"gui","command":"xclock"}]}`)
	harness.Contains(t, orchestration.Call("start_workspace", nil), `"workspaceId":"shop"`, "http://localhost:")
	harness.Contains(t, orchestration.Call("get_workspace_console", nil), "Serving HTTP")
	harness.Contains(t, orchestration.Call("stop_workspace", nil), "stopped")
	harness.Contains(t, g.AgentOn("/mcp/audit", harness.User).Call("audit_timeline", nil), "Ran mkdir", "Started the apps")
}

// Package browsertools serves an agent's browser tools, in Playwright MCP's
// dialect or as MindRoom's browser_control, on the browser engine.
package browsertools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/internal/catalog"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

const (
	mcpProfile     = "native-mcp"
	controlProfile = "mindroom"

	defaultReplyChars = 40_000
	minReplyChars     = 1000
	maxWait           = time.Minute
	callLimit         = 120 * time.Second
)

// Options configures a Service. ProfilesDir, RuntimeDir and StagingDir must be private.
type Options struct {
	Executable string // "" finds Chromium
	// Display starts the X display if need be, and returns DISPLAY and XAUTHORITY.
	Display                             func(ctx context.Context) (env []string, err error)
	ProfilesDir, RuntimeDir, StagingDir string
	Workspace                           *os.Root
	// WorkspacePath lets tools accept absolute paths inside the workspace.
	WorkspacePath string
	// Proxy is the host:port of the SOCKS5 relay, Chromium's only way out.
	Proxy string
	// Refusal says why the relay lately refused or failed to reach a destination, or "".
	Refusal func(host string, port int) string
	// Pointer is told the screen position of each move and click, while Watched is true.
	Watched func() bool
	Pointer func(ctx context.Context, x, y int, click bool)
}

// Service runs browser tools. Calls must not overlap; its other methods may run beside one.
type Service struct {
	engine    *browser.Engine
	workspace workspace

	// reading keeps Page apart from a Call, as both read the page.
	reading sync.Mutex

	mu              sync.Mutex
	outputDir       string // of the latest policy, for downloads
	prefixDownloads bool   // likewise
	profile         string // of the latest call
	userActed       bool
}

// New returns a service that has started nothing.
func New(options Options) *Service {
	s := &Service{workspace: workspace{options.Workspace, options.WorkspacePath}}
	s.engine = browser.New(browser.Options{
		Executable: options.Executable, Display: options.Display,
		ProfilesDir: options.ProfilesDir, RuntimeDir: options.RuntimeDir, StagingDir: options.StagingDir,
		Network: browser.Network{Proxy: options.Proxy, Refusal: options.Refusal},
		Watched: options.Watched, Pointer: options.Pointer, Publish: s.publishDownload,
	})
	return s
}

// Engine returns the engine, for other dialects.
func (s *Service) Engine() *browser.Engine { return s.engine }

// Call is one use of a tool.
type Call struct {
	Policy    contract.BrowserPolicy
	Name      string
	Arguments json.RawMessage
	// Yield is closed when a user wants control. Waits then end at once.
	Yield <-chan struct{}
}

// request is a call in progress.
type request struct {
	*Service
	policy    contract.BrowserPolicy
	mask      func(string) string
	handedOff bool             // a user has acted since the last result
	browser   *browser.Browser // nil until the call needs one
	tab       *browser.Tab
	image     *mcp.ImageContent
}

func (s *Service) newRequest(policy contract.BrowserPolicy) *request {
	r := &request{Service: s, policy: policy}
	r.mask = func(text string) string { return s.Mask(policy, text) }
	var secrets []string
	for _, secret := range policy.Secrets {
		secrets = append(secrets, secret.Value)
	}
	s.engine.Conceal(secrets)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outputDir, s.prefixDownloads = policy.OutputDir, policy.Dialect == contract.DialectAction
	return r
}

// Call runs a tool. Failures are results with IsError set.
func (s *Service) Call(ctx context.Context, call Call) *mcp.CallToolResult {
	s.reading.Lock()
	defer s.reading.Unlock()
	ctx, cancel := context.WithTimeoutCause(browser.WithYield(ctx, call.Yield), callLimit, fmt.Errorf("the call took over %v", callLimit))
	defer cancel()

	r := s.newRequest(call.Policy)
	s.mu.Lock()
	r.handedOff, s.userActed = s.userActed, false
	s.mu.Unlock()
	lead := r.handOffNotice()
	text, err := r.run(ctx, call, lead)
	if r.tab != nil {
		r.tab.EndAction()
	}
	if err != nil {
		text = lead + r.mask(r.explain(err))
	}
	result := &mcp.CallToolResult{IsError: err != nil, Content: []mcp.Content{&mcp.TextContent{Text: cut(text, r.replyChars())}}}
	if r.image != nil && err == nil {
		result.Content = append(result.Content, r.image)
	}
	return result
}

// run returns masked text.
func (r *request) run(ctx context.Context, call Call, lead string) (string, error) {
	tool := catalog.Find(catalog.BrowserTools(call.Policy), call.Name)
	if tool == nil {
		return "", fmt.Errorf("this agent has no tool %q: it is unknown, or turned off", cut(call.Name, 100))
	}
	if call.Name == "browser_control" {
		var a controlArguments
		if err := decodeArguments(tool, call.Arguments, &a); err != nil {
			return "", err
		}
		return r.control(ctx, &a, strings.TrimSpace(lead))
	}
	var a mcpArguments
	if err := decodeArguments(tool, call.Arguments, &a); err != nil {
		return "", err
	}
	answer, err := mcpTools[call.Name](r, ctx, &a)
	if err != nil {
		return "", err
	}
	return r.render(lead, answer), nil
}

func (r *request) replyChars() int {
	return max(cmp.Or(r.policy.MaxReplyChars, defaultReplyChars), minReplyChars)
}

func (r *request) explain(err error) string {
	text := "Error: " + err.Error()
	if _, ok := errors.AsType[*browser.Dialog](err); ok {
		text += ". " + r.dialogAdvice()
	}
	if r.browser != nil {
		for _, note := range r.browser.TakeNotes() {
			text += "\n- " + note
		}
	}
	return text
}

func (r *request) dialogAdvice() string {
	if r.policy.Dialect == contract.DialectAction {
		return "Answer it with the dialog action."
	}
	return "Answer it with browser_handle_dialog."
}

func (r *request) handOffNotice() string {
	if !r.handedOff {
		return ""
	}
	notice := "The user took control, acted, and handed back."
	if tab := r.currentTab(r.policy); tab != nil {
		info := tab.Info()
		notice += fmt.Sprintf(" The browser is now at %s (%q).", cut(r.mask(info.URL), 300), r.mask(info.Title))
	}
	return notice + "\n\n"
}

func defaultProfile(policy contract.BrowserPolicy) string {
	if policy.Dialect == contract.DialectAction {
		return controlProfile
	}
	return mcpProfile
}

// currentTab returns the tab that the agent last worked in, or nil.
func (s *Service) currentTab(policy contract.BrowserPolicy) *browser.Tab {
	s.mu.Lock()
	profile := s.profile
	s.mu.Unlock()
	if b := cmp.Or(s.engine.Running(profile), s.engine.Running(defaultProfile(policy))); b != nil {
		return b.Current()
	}
	return nil
}

// launch gives the request the profile's browser.
func (r *request) launch(ctx context.Context, profile string) (err error) {
	r.mu.Lock()
	r.profile = profile
	r.mu.Unlock()
	r.browser, err = r.engine.Browser(ctx, profile, nil)
	return err
}

// UserTookControl leaves dialogs and file choosers to the user.
func (s *Service) UserTookControl(ctx context.Context) { s.engine.UserTookControl(ctx) }

// UserHandedBack saves cookies and moves the agent to the tab that the user
// left in front. The next result says so.
func (s *Service) UserHandedBack(ctx context.Context) {
	s.engine.UserHandedBack(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.userActed = true
}

// Close closes every browser cleanly. A later call launches again.
func (s *Service) Close(ctx context.Context) { s.engine.Close(ctx, "") }

// ResetProfile deletes a profile, or all of them if profile is "".
func (s *Service) ResetProfile(ctx context.Context, profile string) error {
	return s.engine.ResetProfile(ctx, profile)
}

// Open launches the dialect's default browser if no browser runs.
func (s *Service) Open(ctx context.Context, policy contract.BrowserPolicy) error {
	if policy.Dialect == contract.DialectOff || len(s.engine.Browsers()) > 0 {
		return nil
	}
	return s.newRequest(policy).launch(ctx, defaultProfile(policy))
}

// ScriptedOrigins returns the origins where an evaluated script may be alive.
func (s *Service) ScriptedOrigins() []string { return s.engine.ScriptedOrigins() }

// ReloadScripted loads the pages of those origins afresh.
func (s *Service) ReloadScripted(ctx context.Context) error { return s.engine.ReloadScripted(ctx) }

// Page returns the URL, title and bounded snapshot of the current tab. It launches nothing.
func (s *Service) Page(ctx context.Context, policy contract.BrowserPolicy) (string, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	r := s.newRequest(policy)
	if r.tab = s.currentTab(policy); r.tab == nil {
		return "No browser is open.", nil
	}
	r.browser = r.tab.Browser()
	snapshot, err := r.tab.Snapshot(ctx, browser.SnapshotOptions{})
	if _, dialog := errors.AsType[*browser.Dialog](err); err != nil && !dialog {
		return "", errors.New(r.mask(err.Error()))
	}
	return cut(r.render("", snapshotReply(snapshot, 0)), r.replyChars()), nil
}

// BridgeChoosers makes a file chooser that a user opens call notify instead of showing. Nil ends that.
func (s *Service) BridgeChoosers(ctx context.Context, notify func(multiple bool, accept string)) {
	s.engine.BridgeChoosers(ctx, notify)
}

// AnswerChooser gives private files to that chooser, or cancels it if there are
// none. The files must stay until the page has sent them.
func (s *Service) AnswerChooser(ctx context.Context, stagedPaths []string) error {
	return s.engine.AnswerChooser(ctx, stagedPaths)
}

// History returns the latest 200 successful navigations, clicks, fills and
// key presses, oldest first, with secrets and passwords masked.
func (s *Service) History(policy contract.BrowserPolicy) []browser.Step {
	r := &request{Service: s, policy: policy}
	steps := s.engine.History()
	for i := range steps {
		step, target := &steps[i], &steps[i].Target
		for _, text := range []*string{&step.Value, &step.Title, &target.Name, &target.Label, &target.Text} {
			*text = s.Mask(policy, *text)
		}
		step.URL, step.Appeared = r.maskTraffic(step.URL), r.maskTraffic(step.Appeared)
	}
	return steps
}

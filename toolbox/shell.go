package toolbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	defaultShellTimeout = 300 * time.Second
	maxShellTimeout     = 24 * time.Hour
	maxCommandBytes     = 100_000 // Linux refuses an argument of 128 KiB
	maxRunningCommands  = 64
	keptOutputBytes     = 50_000 // at each end of each stream
	progressInterval    = 2 * time.Second
	exitTimedOut        = 124 // as timeout(1) answers
)

// Shell is an entry with one tool, run_command, which runs a line in a login shell.
//
// Allow and Block are a guard rail against mistakes, not a boundary: most useful
// programs can be made to run others. Confine the shell with a [Launcher].
type Shell struct {
	// Dir is where commands start. Empty means this process's working directory.
	Dir string
	// Env is added to the inherited environment.
	Env map[string]string
	// Timeout applies to calls that give none. Zero means 300 s.
	Timeout time.Duration
	// Block refuses a line if a pattern matches it or any command in it.
	Block []*regexp.Regexp
	// Allow, unless empty, refuses a line unless every command in it matches a pattern.
	Allow []*regexp.Regexp
	// Launcher, if set, starts the commands. No other entry may use it.
	Launcher Launcher
}

// Validate reports what is wrong with the entry.
func (s Shell) Validate() error {
	if s.Timeout < 0 || s.Timeout > maxShellTimeout {
		return fmt.Errorf("the shell's timeout must be between 0 and %v", maxShellTimeout)
	}
	if slices.Contains(s.Allow, nil) || slices.Contains(s.Block, nil) {
		return errors.New("one of the shell's patterns is nil")
	}
	return validateEnv(s.Env)
}

func (s Shell) traits() traits { return traits{} }

func (s Shell) open(context.Context) (connection, error) {
	s.Launcher = orDefault(s.Launcher)
	return builtin{tools: s.Tools(), cleanUp: s.Launcher.KillAll}, nil
}

// Tools returns run_command. Outside a [Toolbox], nothing ends the jobs that it leaves running.
func (s Shell) Tools() []Tool {
	s.Launcher = orDefault(s.Launcher)
	s.Timeout = cmp.Or(s.Timeout, defaultShellTimeout)
	description := "Run a command line in a fresh login shell and get its exitCode, stdout and stderr. It has no input, and the middle of long output is left out. " +
		"End a server's command with & to leave it running; redirect its output to a file to read that later."
	if len(s.Allow) > 0 {
		description += fmt.Sprintf(" Every command in the line must match one of: %v.", s.Allow)
	}
	running := make(chan struct{}, maxRunningCommands)
	return []Tool{{
		Schema: &mcp.Tool{
			Name:        "run_command",
			Description: description,
			InputSchema: objectSchema(object{
				"command": property("string", "The command line."),
				"cwd":     property("string", "The folder to start in: absolute, or relative to the workspace, which is the default."),
				"timeout": property("number", fmt.Sprintf("Milliseconds until the command is killed. Default: %d.", s.Timeout.Milliseconds())),
			}, "command"),
		},
		Handler: func(ctx context.Context, args json.RawMessage, progress Progress) *mcp.CallToolResult {
			select {
			case running <- struct{}{}:
				defer func() { <-running }()
			default:
				return shellRefusal(fmt.Errorf("%d commands are running already; wait for one to end", maxRunningCommands))
			}
			cmd, timeout, err := s.prepare(args)
			if err != nil {
				return shellRefusal(err)
			}
			outcome, err := s.run(ctx, cmd, timeout, progress)
			if err != nil {
				return shellRefusal(err)
			}
			return jsonResult(outcome)
		},
	}}
}

func shellRefusal(err error) *mcp.CallToolResult {
	result := jsonResult(object{"error": err.Error()})
	result.IsError = true
	return result
}

func (s Shell) prepare(args json.RawMessage) (*exec.Cmd, time.Duration, error) {
	var in struct {
		Command string      `json:"command"`
		Cwd     string      `json:"cwd"`
		Timeout json.Number `json:"timeout"`
	}
	if err := decodeArguments(args, &in); err != nil {
		return nil, 0, err
	}
	milliseconds, _ := in.Timeout.Float64()
	if milliseconds < 0 || milliseconds > float64(maxShellTimeout.Milliseconds()) {
		return nil, 0, fmt.Errorf("timeout must be between 1 and %d milliseconds", maxShellTimeout.Milliseconds())
	}
	cmd, err := s.Command(in.Command, in.Cwd, s.Launcher.Environ())
	return cmd, cmp.Or(time.Duration(milliseconds*float64(time.Millisecond)), s.Timeout), err
}

// Command judges a line as run_command does, and returns the command that would
// run it, for a caller that starts it itself. cwd may be empty, and Env is added to inherited.
func (s Shell) Command(line, cwd string, inherited []string) (*exec.Cmd, error) {
	switch {
	case strings.TrimSpace(line) == "":
		return nil, errors.New("command is empty")
	case len(line) > maxCommandBytes:
		return nil, fmt.Errorf("command is longer than %d bytes; write it to a file and run that", maxCommandBytes)
	case strings.ContainsRune(line, 0):
		return nil, errors.New("command cannot hold a NUL character")
	}
	if err := judge(line, s.Allow, s.Block); err != nil {
		return nil, err
	}
	env := environment(inherited, s.Env)
	dir, err := s.startingDir(cwd, lookUp(env, "HOME"))
	if err != nil {
		return nil, err
	}
	cmd, err := loginShell(line, env, len(s.Allow)+len(s.Block) > 0)
	if err != nil {
		return nil, err
	}
	cmd.Dir = dir
	return cmd, nil
}

func (s Shell) startingDir(cwd, home string) (string, error) {
	dir := cwd
	if home != "" && (cwd == "~" || strings.HasPrefix(cwd, "~/")) {
		dir = filepath.Join(home, cwd[1:])
	} else if !filepath.IsAbs(cwd) {
		dir = filepath.Join(s.Dir, cwd)
	}
	if info, err := os.Stat(cmp.Or(dir, ".")); err != nil || !info.IsDir() {
		return "", fmt.Errorf("cwd %.256q is not a folder; create it or choose another", dir)
	}
	return dir, nil
}

func lookUp(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// loginShell uses bash where the line was judged, since other shells read some of it differently.
func loginShell(line string, env []string, judged bool) (*exec.Cmd, error) {
	candidates := []string{"bash"}
	if !judged {
		candidates = append(candidates, "sh")
		if own := lookUp(env, "SHELL"); slices.Contains([]string{"bash", "zsh", "ksh", "dash", "sh"}, filepath.Base(own)) {
			candidates = slices.Insert(candidates, 0, own)
		}
	}
	for _, name := range candidates {
		if path, err := exec.LookPath(name); err == nil {
			cmd := exec.Command(path, "-l", "-c", `eval "$TOOLBOX_INIT"; `+line)
			cmd.Env = append(env, "TOOLBOX_INIT="+restorePath(lookUp(env, "PATH")))
			return cmd, nil
		}
	}
	if runtime.GOOS == "windows" && !judged {
		cmd := exec.Command("powershell", "-NonInteractive", "-Command", line)
		cmd.Env = env
		return cmd, nil
	}
	return nil, errors.New("bash is not installed, or not on PATH")
}

// restorePath returns a script that brings back the folders of PATH that a
// login profile dropped, as Debian's does.
func restorePath(path string) string {
	script := "unset TOOLBOX_INIT"
	if runtime.GOOS == "windows" {
		return script
	}
	for _, dir := range slices.Backward(filepath.SplitList(path)) {
		if dir != "" {
			quoted := "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
			script += fmt.Sprintf(`; case ":$PATH:" in *:%s:*) ;; *) PATH=%[1]s:$PATH;; esac`, quoted)
		}
	}
	return script
}

type commandOutcome struct {
	ExitCode int    `json:"exitCode"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

func (s Shell) run(ctx context.Context, cmd *exec.Cmd, timeout time.Duration, progress Progress) (outcome commandOutcome, err error) {
	if ctx.Err() != nil {
		return outcome, errors.New("the command was cancelled")
	}
	stdout, err := newCapture(keptOutputBytes, keptOutputBytes)
	if err != nil {
		return outcome, err
	}
	stderr, err := newCapture(keptOutputBytes, keptOutputBytes)
	if err != nil {
		stdout.finish()
		return outcome, err
	}
	cmd.Stdout, cmd.Stderr = stdout.writer, stderr.writer

	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	timedOut := false
	wait, err := s.Launcher.Start(limited, cmd)
	if err == nil {
		done := make(chan struct{})
		go func() {
			defer close(done)
			outcome.ExitCode, err = wait()
			timedOut = limited.Err() != nil && outcome.ExitCode != 0
		}()
		reportProgress(done, progress, func() int64 { return stdout.size() + stderr.size() })
	}
	stdout.finish()
	stderr.finish()
	outcome.Stdout, outcome.Stderr = stdout.String(), stderr.String()
	switch {
	case ctx.Err() != nil:
		return outcome, errors.New("the command was cancelled")
	case timedOut:
		outcome.ExitCode = exitTimedOut
		outcome.Stderr += fmt.Sprintf("\n[timed out after %v, and was killed with its process group]", timeout)
	}
	return outcome, err
}

func reportProgress(done <-chan struct{}, progress Progress, written func() int64) {
	started := time.Now()
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			if elapsed := time.Since(started); progress != nil {
				progress(elapsed.Seconds(), 0, fmt.Sprintf("running for %v, %d bytes of output", elapsed.Round(time.Second), written()))
			}
		}
	}
}

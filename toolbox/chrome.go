package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"
)

// ChromeOptions configure [LaunchChrome].
type ChromeOptions struct {
	// ProfileDir holds the browser's data. It is required, and created if missing.
	ProfileDir string
	// Port is the debugging port on 127.0.0.1. Zero picks a free one.
	Port int
	// Flags are added to the command line.
	Flags []string
	// Path is the executable. Empty looks for Chrome, then Chromium, in the usual places.
	Path string
	// Timeout bounds the wait for the debugging port. Zero means 30 s.
	Timeout time.Duration
}

// Chrome is a running browser. Put it in [Config.Managed], or close it yourself.
type Chrome struct {
	Port, PID int
	process   *managedProcess
}

// Close asks the browser to quit, and kills it after five seconds.
func (c *Chrome) Close() error { return c.process.Close() }

// LaunchChrome starts Chrome with remote debugging, for a browser MCP server to
// drive. Every program on the machine, a [Shell] included, can use that port
// and so the profile's logins. ctx bounds only the start.
func LaunchChrome(ctx context.Context, options ChromeOptions) (*Chrome, error) {
	if options.ProfileDir == "" {
		return nil, errors.New("launching Chrome: ProfileDir is required")
	}
	profile, err := filepath.Abs(options.ProfileDir)
	if err == nil {
		err = os.MkdirAll(profile, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("launching Chrome: %w", err)
	}
	path := cmp.Or(options.Path, findChrome())
	if path == "" {
		return nil, errors.New("launching Chrome: neither Chrome nor Chromium was found; install one or set Path")
	}
	// Whatever holds the port already would otherwise be taken for the new browser.
	probe, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(options.Port))
	if err != nil {
		return nil, fmt.Errorf("launching Chrome: choose another Port, or none: %w", err)
	}
	port := probe.Addr().(*net.TCPAddr).Port
	probe.Close()

	stderr, err := newCapture(0, stderrTailBytes)
	if err != nil {
		return nil, fmt.Errorf("launching Chrome: %w", err)
	}
	cmd := exec.Command(path, append([]string{
		"--remote-debugging-port=" + strconv.Itoa(port), "--user-data-dir=" + profile, "--no-first-run", "--no-default-browser-check",
	}, options.Flags...)...)
	cmd.Stderr = stderr.writer
	startInGroup(cmd)
	if err := cmd.Start(); err != nil {
		stderr.finish()
		return nil, fmt.Errorf("launching Chrome: %w", err)
	}
	chrome := &Chrome{Port: port, PID: cmd.Process.Pid, process: watchProcess(cmd)}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(options.Timeout, 30*time.Second))
	defer cancel()
	err = chrome.awaitPort(ctx)
	stderr.finish()
	if err != nil {
		chrome.Close()
		return nil, fmt.Errorf("launching Chrome: %w%s", err, lastWords(stderr, nil))
	}
	return chrome, nil
}

func (c *Chrome) awaitPort(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/json/version", c.Port), nil)
	if err != nil {
		return err
	}
	direct := &http.Transport{DisableKeepAlives: true}
	for {
		if response, err := direct.RoundTrip(request); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-c.process.exited:
			return errors.New("it exited at once, as it does when another Chrome has the profile open")
		case <-ctx.Done():
			return fmt.Errorf("its debugging port did not open: %w", ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func findChrome() string {
	candidates := []string{"google-chrome", "google-chrome-stable", "chromium", "chromium-browser"}
	switch runtime.GOOS {
	case "darwin":
		for _, name := range []string{"Google Chrome", "Chromium"} {
			for _, base := range []string{"/", os.Getenv("HOME")} {
				candidates = append(candidates, filepath.Join(base, "Applications", name+".app/Contents/MacOS", name))
			}
		}
	case "windows":
		for _, name := range []string{`Google\Chrome`, "Chromium"} {
			for _, base := range []string{"ProgramFiles", "ProgramFiles(x86)", "LocalAppData"} {
				candidates = append(candidates, filepath.Join(os.Getenv(base), name, `Application\chrome.exe`))
			}
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

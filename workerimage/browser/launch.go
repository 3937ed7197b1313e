package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/tail"
)

func findChromium(configured string) (string, error) {
	// Debian's chromium on PATH is a script that adds flags of its own.
	candidates := []string{"/usr/lib/chromium/chromium", "chromium", "chromium-browser", "google-chrome"}
	if configured != "" {
		candidates = []string{configured}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("no Chromium found (tried %s); install it, or set %s", strings.Join(candidates, ", "), contract.EnvChromium)
}

// searchPath keeps Chromium from finding xdg-open and the like, which a link
// could make it run outside any sandbox. Only a wrapper script needs programs.
func searchPath(executable, empty string) string {
	start := make([]byte, 2)
	if file, err := os.Open(executable); err == nil {
		defer file.Close()
		_, _ = file.Read(start) // a short file is no script
	}
	if string(start) == "#!" {
		return "/usr/bin:/bin"
	}
	return empty
}

// preload reads a file into the page cache, if it is not there. In order, that
// takes a fraction of the time that Chromium's scattered page faults would.
func preload(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	sink, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer sink.Close()
	for sent := 1; sent > 0; {
		sent, _ = syscall.Sendfile(int(sink.Fd()), int(file.Fd()), nil, 16<<20)
	}
}

func chromiumFlags(profileDir, proxy string) []string {
	proxyHost, _, _ := net.SplitHostPort(proxy)
	return []string{
		"--remote-debugging-pipe",
		"--user-data-dir=" + profileDir,
		"--proxy-server=socks5://" + proxy,
		"--proxy-bypass-list=<-loopback>",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " + proxyHost,
		"--webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--disable-quic",
		// The pipe would set navigator.webdriver. --test-type hides the warning bar about this flag.
		"--disable-blink-features=AutomationControlled", "--test-type",
		"--restore-last-session", // keeps session cookies
		"--hide-crash-restore-bubble",
		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-breakpad",
		"--disable-domain-reliability", "--disable-default-apps", "--disable-extensions",
		"--disable-component-extensions-with-background-pages",
		"--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding", "--disable-background-timer-throttling",
		"--disable-back-forward-cache", // a cached page would keep an evaluated script alive
		"--disable-hang-monitor", "--disable-auto-reload", "--disable-smooth-scrolling", "--deny-permission-prompts",
		"--disable-features=Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,HttpsUpgrades," +
			"HttpsFirstBalancedModeAutoEnable,Prerender2,PaintHolding,LensOverlay,NetworkTimeServiceQuerying," +
			"PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup," +
			"RenderDocument", // a navigation within a site then keeps its frame host and compositor
		"--enable-features=CDPScreenshotNewSurface", // a capture then waits for no extra frame
		"--site-per-process",
		// --enable-unsafe-swiftshader would give WebGL, but the GPU process then runs without its seccomp filter.
		"--password-store=basic", "--disable-dev-shm-usage", "--disable-gpu", "--ozone-platform=x11",
		"--window-position=0,0", fmt.Sprintf("--window-size=%d,%d", contract.ScreenWidth, contract.ScreenHeight), "--start-maximized",
		"about:blank",
	}
}

// prepareProfile clears what an earlier run left. The caller owns the storage,
// so any lock in it is stale.
func prepareProfile(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "Default"), 0o700); err != nil {
		return err
	}
	// Saved tabs would replay their URLs.
	for _, pattern := range []string{"Singleton*", "Default/Sessions*"} {
		stale, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range stale {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	path := filepath.Join(dir, "Default", "Preferences")
	saved, _ := os.ReadFile(path)
	if err := os.WriteFile(path+".new", withPreferences(saved), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// withPreferences sets ours in a Preferences file. Like Chromium, it starts afresh from a corrupt one.
func withPreferences(saved []byte) []byte {
	var preferences map[string]any
	decoder := json.NewDecoder(bytes.NewReader(saved))
	decoder.UseNumber()
	if decoder.Decode(&preferences) != nil || preferences == nil {
		preferences = map[string]any{}
	}
	for path, value := range map[string]any{
		"plugins.always_open_pdf_externally":                         true,  // the built-in viewer hides the file from the agent
		"printing.enabled":                                           false, // the print preview would freeze the page
		"credentials_enable_service":                                 false,
		"autofill.profile_enabled":                                   false,
		"autofill.credit_card_enabled":                               false,
		"profile.exit_type":                                          "Normal",
		"profile.default_content_setting_values.automatic_downloads": 1,
		"download_bubble.partial_view_enabled":                       false,
		"net.network_prediction_options":                             2, // never
		"browser.custom_chrome_frame":                                false,
	} {
		group, keys := preferences, strings.Split(path, ".")
		for _, key := range keys[:len(keys)-1] {
			inner, ok := group[key].(map[string]any)
			if !ok {
				inner = map[string]any{}
				group[key] = inner
			}
			group = inner
		}
		group[keys[len(keys)-1]] = value
	}
	encoded, _ := json.Marshal(preferences) // it was decoded from JSON
	return encoded
}

func (e *Engine) launch(ctx context.Context, profile string, network Network) (*Browser, error) {
	b := &Browser{
		engine: e, profile: profile, network: network, exited: make(chan struct{}), changed: make(chan struct{}),
		sessions: map[string]*Tab{}, downloads: map[string]*download{},
	}
	dir, err := e.profileDir(profile)
	if err != nil {
		return nil, err
	}
	var output tail.Buffer
	if err := b.spawn(ctx, dir, &output); err != nil {
		b.removeScratch()
		return nil, fmt.Errorf("starting the browser: %w", err)
	}
	engineScript() // made while Chromium starts
	// A caller that gives up must not waste the start for the next one.
	if err := b.connect(context.WithoutCancel(ctx)); err != nil {
		b.kill()
		return nil, launchError(err, b.cmd.ProcessState, output.String())
	}
	// Anyone who reaches this socket can make the browser open a URL.
	if socket, err := os.Readlink(filepath.Join(dir, "SingletonSocket")); err == nil {
		_ = os.Remove(socket)
	}
	return b, nil
}

func (b *Browser) spawn(ctx context.Context, profileDir string, output *tail.Buffer) error {
	options := b.engine.options
	executable, err := findChromium(options.Executable)
	if err != nil {
		return err
	}
	if b.network.Proxy == "" {
		return errors.New("it has no relay to connect through")
	}
	if err := errors.Join(prepareProfile(profileDir), os.MkdirAll(options.RuntimeDir, 0o700), os.MkdirAll(options.StagingDir, 0o700)); err != nil {
		return err
	}
	if b.home, err = os.MkdirTemp(options.RuntimeDir, "b"); err != nil {
		return err
	}
	if b.staging, err = os.MkdirTemp(options.StagingDir, "browser"); err != nil {
		return err
	}
	go preload(executable) // while the display starts
	display, err := options.Display(ctx)
	if err != nil {
		return err
	}
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirIn.Close()
	ourIn, theirOut, err := os.Pipe()
	if err != nil {
		return errors.Join(err, ourOut.Close())
	}
	defer theirOut.Close()

	b.cmd = exec.Command(executable, chromiumFlags(profileDir, b.network.Proxy)...)
	b.cmd.Dir = b.home
	b.cmd.Env = append([]string{"HOME=" + b.home, "TMPDIR=" + b.home, "PATH=" + searchPath(executable, b.home), "LANG=C.UTF-8", "DBUS_SESSION_BUS_ADDRESS=disabled:"}, display...)
	b.cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	b.cmd.Stderr = output
	b.cmd.WaitDelay = 200 * time.Millisecond // helpers inherit stderr
	b.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := b.cmd.Start(); err != nil {
		return errors.Join(err, ourIn.Close(), ourOut.Close())
	}
	b.conn = newConn(ourIn, ourOut, b.handle)
	b.conn.client.Start(b.conn)
	go func() {
		_ = b.cmd.Wait()
		_ = syscall.Kill(-b.cmd.Process.Pid, syscall.SIGKILL) // helpers that outlived it
		_, _ = ourIn.Close(), ourOut.Close()
		<-b.conn.drained
		b.publishing.Wait()
		b.removeScratch()
		close(b.exited)
	}()
	return nil
}

func (b *Browser) removeScratch() {
	_, _ = os.RemoveAll(b.home), os.RemoveAll(b.staging)
}

func (b *Browser) connect(ctx context.Context) error {
	limit := 2 * b.limits().Operation
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
	defer cancel()
	downloads := b.conn.start("", "Browser.setDownloadBehavior", params{"behavior": "allowAndName", "downloadPath": b.staging, "eventsEnabled": true})
	b.conn.start("", "Target.setDiscoverTargets", params{"discover": true, "filter": []params{{"type": "page"}}})
	attach := b.conn.start("", "Target.setAutoAttach", autoAttach("page", "service_worker"))
	if err := errors.Join(downloads.wait(ctx, nil), attach.wait(ctx, nil)); err != nil {
		return err
	}
	return b.waitUntil(WithYield(ctx, nil), 2*limit, func() bool { return len(b.tabs) > 0 })
}

func launchError(cause error, state *os.ProcessState, output string) error {
	advice := ""
	for _, sign := range []string{"No usable sandbox", "Failed to move to new namespace", "SUID sandbox", "without --no-sandbox", "sandbox/linux", "zygote_host"} {
		if strings.Contains(output, sign) {
			advice = " Chromium's sandbox cannot start here, and it is never turned off. It needs a user other than root and" +
				" unprivileged user namespaces, which Docker's default seccomp profile and some AppArmor policies forbid."
		}
	}
	if errors.Is(cause, errBrowserGone) {
		cause = fmt.Errorf("it ended with %v", state)
	}
	return fmt.Errorf("the browser did not start: %w.%s\nChromium said: %s", cause, advice, output)
}

// stop closes the browser so that it writes its profile, and kills it if it will not.
func (b *Browser) stop(ctx context.Context) {
	b.flushCookies(ctx)
	b.conn.start("", "Browser.close", nil)
	select {
	case <-b.exited:
	case <-ctx.Done():
	case <-time.After(b.limits().Transfer):
	}
	b.kill()
}

func (b *Browser) kill() {
	_ = b.cmd.Process.Kill() // it may have ended already
	<-b.exited
}

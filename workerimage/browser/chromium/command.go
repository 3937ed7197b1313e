package chromium

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/workerimage/confine"
)

func findChromium(configured string) (string, error) {
	// Debian's chromium on PATH is a script that adds flags of its own.
	candidates := []string{"/usr/lib/chromium/chromium", "chromium", "google-chrome", "chromium-browser"} // on Ubuntu the last starts a snap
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

func chromiumFlags(options Options) []string {
	proxyHost, _, _ := net.SplitHostPort(options.Proxy)
	width, height := options.Setup.Screen()
	return append(webGLFlags(),
		"--remote-debugging-pipe",
		"--user-data-dir="+options.Profile.Dir,
		"--proxy-server=socks5://"+options.Proxy,
		"--proxy-bypass-list=<-loopback>",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE "+proxyHost,
		"--webrtc-ip-handling-policy=disable_non_proxied_udp",
		"--disable-quic",
		// The pipe would set navigator.webdriver. --test-type hides the warning bar about this flag.
		"--disable-blink-features=AutomationControlled", "--test-type",
		"--restore-last-session",                  // keeps session cookies
		"--enable-aggressive-domstorage-flushing", // local storage is written within a second
		"--hide-crash-restore-bubble",
		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-breakpad",
		"--disable-domain-reliability", "--disable-default-apps", "--disable-extensions",
		"--disable-component-extensions-with-background-pages",
		"--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding", "--disable-background-timer-throttling",
		"--disable-back-forward-cache", // a cached page would keep an evaluated script alive
		"--disable-hang-monitor", "--disable-auto-reload", "--disable-smooth-scrolling", "--deny-permission-prompts",
		"--disable-features=Translate,MediaRouter,OptimizationHints,AutofillServerCommunication,HttpsUpgrades,"+
			"HttpsFirstBalancedModeAutoEnable,Prerender2,PaintHolding,LensOverlay,NetworkTimeServiceQuerying,"+
			"PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"+
			"DeferRendererTasksAfterInput,"+ // every read after a key or a press would wait for a frame
			"RenderDocument", // a navigation within a site then keeps its frame host and compositor
		"--enable-features=WebMCP,"+
			"CDPScreenshotNewSurface,"+ // a capture waits for no extra frame
			"DeferZygoteHandshake,"+ // the browser goes on starting while its zygote does
			"NetworkServiceInProcess2", // spares a process, which on Linux has no sandbox either
		"--site-per-process",
		"--password-store=basic", "--disable-dev-shm-usage", "--disable-gpu", "--ozone-platform=x11",
		"--window-position=0,0", fmt.Sprintf("--window-size=%d,%d", width, height), "--start-maximized",
		"--kiosk-printing", // to a PDF, with no dialog
		// No switch turns these two requests to Google off. Chromium itself refuses port 1.
		"--component-updater=url-source=https://computer.invalid:1/", "--gaia-url=https://computer.invalid:1/",
		"about:blank",
	)
}

// webGLFlags turn on the software renderer, which takes the GPU process out of Chromium's sandbox, if we can put it in ours.
func webGLFlags() []string {
	launcher := confine.GPULauncher()
	if launcher == "" {
		return nil
	}
	return []string{"--enable-unsafe-swiftshader", "--no-unsandboxed-zygote", "--gpu-launcher=" + launcher}
}

package workspacetools

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/caddy-computers/caddy-computers/workerimage/apps"
	"github.com/caddy-computers/caddy-computers/workerimage/browsertools"
	"github.com/caddy-computers/caddy-computers/workerimage/display"
)

const (
	maxDesktopText = 500
	pingTime       = 500 * time.Millisecond
)

// pickApp returns the app of that name or, for "", the only one that fits.
func pickApp(all []apps.App, name string, fits func(apps.App) bool) (apps.App, error) {
	var fitting []apps.App
	var names []string
	for _, app := range all {
		if fits(app) {
			if strings.EqualFold(app.Name, strings.TrimSpace(name)) {
				return app, nil
			}
			fitting, names = append(fitting, app), append(names, app.Name)
		}
	}
	switch {
	case len(fitting) == 0:
		return apps.App{}, errors.New("the workspace has no started app of that kind; declare it in agent-up.json and call start_workspace")
	case strings.TrimSpace(name) == "" && len(fitting) == 1:
		return fitting[0], nil
	}
	return apps.App{}, fmt.Errorf("application is %.100q, but must be one of: %s", name, strings.Join(names, ", "))
}

func (r *request) guiApp() (apps.App, error) {
	return pickApp(r.options.Apps.Status(r.workspace).Apps, r.Application, func(app apps.App) bool { return app.GUI })
}

// shownApp returns a GUI app that has its display.
func (r *request) shownApp() (apps.App, error) {
	app, err := r.guiApp()
	if err == nil && app.Display == nil {
		err = errors.New(trouble(app) + " " + consoleAdvice)
	}
	return app, err
}

func (r *request) desktopInspect(context.Context) (any, error) {
	app, err := r.guiApp()
	return outcome{Succeeded: true, Message: fmt.Sprintf("The app %q is %s.", app.Name, app.State), Data: map[string]any{
		"sessionId": r.workspace.ID + "/" + app.Name, "generation": app.Generation, "state": app.State, "width": app.Width, "height": app.Height,
		"semanticElementsAvailable": false, "coordinateSystem": "framebuffer",
	}}, err
}

func (r *request) desktopScreenshot(context.Context) (any, error) {
	app, err := r.shownApp()
	if err != nil {
		return nil, err
	}
	shot, err := r.captureDisplay(app.Display)
	return struct {
		*picture
		Generation int `json:"generation"`
	}{shot, app.Generation}, err
}

// onDisplay sends input to the run of the app that the agent has seen.
func (r *request) onDisplay(message string, input func(*display.Display) error) (any, error) {
	app, err := r.shownApp()
	if err != nil {
		return nil, err
	}
	if app.Generation != r.Generation {
		return nil, fmt.Errorf("generation %d is stale: the app is at generation %d; take a new desktop_screenshot", r.Generation, app.Generation)
	}
	return outcome{Succeeded: true, Message: message}, input(app.Display)
}

func (r *request) clickDisplay(screen *display.Display, x, y, button int) error {
	err := screen.Click(x, y, button)
	if err == nil && r.options.Watched() {
		go screen.Ping(context.Background(), x, y, pingTime)
	}
	return err
}

func (r *request) fillDisplay(screen *display.Display, x, y int, text string) error {
	if utf8.RuneCountInString(text) > maxDesktopText {
		return fmt.Errorf("text is over %d characters; type it in parts", maxDesktopText)
	}
	if input, _ := browsertools.Input(r.policy.Browser, text); input.Secret {
		return errors.New("a secret can be typed only into a page of its origins, not into a GUI app")
	}
	if err := r.clickDisplay(screen, x, y, display.ButtonLeft); err != nil {
		return err
	}
	return screen.Type(text)
}

func (r *request) desktopClick(context.Context) (any, error) {
	return r.onDisplay("Clicked.", func(screen *display.Display) error { return r.clickDisplay(screen, r.X, r.Y, r.Button) })
}

func (r *request) desktopFill(context.Context) (any, error) {
	return r.onDisplay("Typed the text.", func(screen *display.Display) error { return r.fillDisplay(screen, r.X, r.Y, r.Text) })
}

func (r *request) desktopPress(context.Context) (any, error) {
	return r.onDisplay("Pressed the key.", func(screen *display.Display) error { return screen.Press(r.Key) })
}

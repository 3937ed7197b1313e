package gateway

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
	"github.com/caddy-computers/caddy-computers/internal/link"
)

const (
	// stateWait is under workerTimeout, and under the idle timeouts of common proxies.
	stateWait     = 25 * time.Second
	maxActivities = 100
	maxCursor     = 256
	// formOverhead is room for the headers of a form's parts.
	formOverhead = 1 << 20
)

var (
	errBadAction  = badRequest(`The body must be {"action": "take", "release", "decline" or "stop"}, with an optional "note".`)
	errNotPicture = &refusal{http.StatusNotFound, "not_found", "That artifact is not a picture."}
)

// panelState is all that the panel polls for. One request carries it, since a
// browser has only six connections to an HTTP/1.1 host for all its tabs.
type panelState struct {
	contract.DeskView
	Activities []contract.Activity `json:"activities,omitempty"`
	Apps       []contract.App      `json:"apps,omitempty"`
}

// sendState answers at once, or with ?seen= when there is something new.
func (g *Gateway) sendState(w http.ResponseWriter, r *request, s *session) error {
	ctx, query := r.Context(), r.URL.Query()
	desk := contract.DeskQuery{Session: s.Session, Seen: query.Get("seen")}
	timeline := contract.TimelineQuery{After: query.Get("after"), Limit: maxActivities}
	if len(desk.Seen) > maxCursor || len(timeline.After) > maxCursor {
		return badRequest("seen and after must be values from an earlier answer.")
	}
	if desk.Seen != "" {
		g.awaitNews(r, s, desk, timeline)
		if err := g.sessionCheck(r, s)(ctx, g.Settings()); err != nil {
			return err
		}
	}
	var state panelState
	var err error
	if state.DeskView, err = askSession(ctx, g, s, contract.WatchDesk, desk); err != nil {
		return err
	}
	// A hand-over must work even if these two do not.
	asking, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	state.Activities, _ = askRunning(asking, g, s.computer, contract.Timeline, timeline)
	state.Apps, _ = askRunning(asking, g, s.computer, contract.ListApps, link.None{})
	return writeJSON(w, state)
}

// awaitNews also ends at a reload, which would otherwise wait for it.
func (g *Gateway) awaitNews(r *request, s *session, desk contract.DeskQuery, timeline contract.TimelineQuery) {
	ctx, cancel := context.WithTimeout(r.Context(), stateWait)
	defer cancel()
	defer context.AfterFunc(r.settings.inForce, cancel)()
	desk.Wait, timeline.Wait = stateWait, stateWait
	go func() {
		if news, _ := askRunning(ctx, g, s.computer, contract.Timeline, timeline); len(news) > 0 {
			cancel()
		}
	}()
	_, _ = askRunning(ctx, g, s.computer, contract.WatchDesk, desk) // a failure shows in the request that follows
}

func (g *Gateway) controlFromPanel(w http.ResponseWriter, r *request, s *session) error {
	var body struct {
		Action string `json:"action"`
		Note   string `json:"note"`
	}
	if err := readJSON(w, r, &body, errBadAction); err != nil {
		return err
	}
	if !slices.Contains([]string{contract.ActionTake, contract.ActionRelease, contract.ActionDecline, contract.ActionStop}, body.Action) {
		return errBadAction
	}
	note := strings.TrimSpace(body.Note)
	if utf8.RuneCountInString(note) > contract.MaxNoteChars {
		return badRequest(fmt.Sprintf("The note is over %d characters. Shorten it.", contract.MaxNoteChars))
	}
	return g.applyControl(w, r, s, contract.ControlRequest{Session: s.Session, Action: body.Action, Note: note, Bridge: true})
}

func (g *Gateway) reloadScripted(w http.ResponseWriter, r *request, s *session) error {
	if _, err := askSession(r.Context(), g, s, contract.ReloadScripted, contract.SessionRef{ID: s.Session}); err != nil {
		return err
	}
	return writeJSON(w, link.None{})
}

// answerChooser passes a form of files to the file input that the user clicked.
func (g *Gateway) answerChooser(w http.ResponseWriter, r *request, s *session) error {
	kind, parameters, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	answer := contract.ChooserAnswer{Session: s.Session, Chooser: r.PathValue("chooser"), Boundary: parameters["boundary"]}
	if err != nil || kind != "multipart/form-data" || answer.Boundary == "" {
		return badRequest("Send the files as multipart/form-data.")
	}
	const limit = contract.MaxChosenBytes + formOverhead
	if r.ContentLength > limit {
		return errTooLarge
	}
	ctx, stop := g.guard(r.Context(), r.settings, g.sessionCheck(r, s))
	defer stop()
	err = g.inSession(ctx, s, func(worker *fleet.Worker) error {
		_, err := contract.AnswerChooser.Send(ctx, worker.Link, answer, http.MaxBytesReader(w, r.Body, limit))
		return err
	})
	if err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return writeJSON(w, link.None{})
}

func (g *Gateway) sendArtifact(w http.ResponseWriter, r *request, s *session) error {
	picture, err := askSession(r.Context(), g, s, contract.LoadArtifact, r.PathValue("artifact"))
	if err != nil {
		return err
	}
	return writePicture(w, picture)
}

// writePicture serves a worker's bytes only as a type that cannot hold a script.
func writePicture(w http.ResponseWriter, picture []byte) error {
	kind := http.DetectContentType(picture)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/webp"}, kind) {
		return errNotPicture
	}
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
	_, _ = w.Write(picture) // fails only if the client has left
	return nil
}

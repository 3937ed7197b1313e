package workspacetools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/workerimage/audit"
)

const maxEvents = 500

func compact(events []audit.Event) []audit.Event {
	for i := range events {
		events[i] = events[i].Compact()
	}
	return events
}

func (r *request) timeline(workspace string, limit int) []audit.Event {
	events := compact(r.options.Trail.Query(audit.Filter{WorkspaceID: workspace, Limit: limit}))
	slices.Reverse(events)
	return events
}

func (r *request) auditTimeline(context.Context) (any, error) {
	return r.timeline(strings.TrimSpace(cmp.Or(r.WorkspaceID, r.WorkdirID)), bounded(r.Limit, 50, 1, maxEvents)), nil
}

func (r *request) auditQuery(context.Context) (any, error) {
	trim := strings.TrimSpace
	from, fromErr := parseTime("from", trim(r.From), 0)
	to, toErr := parseTime("to", trim(r.To), 24*time.Hour-1)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	filter := audit.Filter{
		WorkspaceID: trim(cmp.Or(r.WorkspaceID, r.WorkdirID)), Branch: trim(r.Branch), Commit: trim(r.Commit),
		Kind: trim(r.Kind), Source: trim(r.Source), Outcome: r.Outcome, From: from, To: to, Limit: bounded(r.Limit, 100, 1, maxEvents),
	}
	if folder := trim(r.RepositoryPath); path.IsAbs(folder) {
		filter.RepositoryPath = path.Clean(folder)
	} else if folder != "" {
		filter.RepositoryPath = path.Join(r.options.Files.Path, folder)
	}
	events := r.options.Trail.Query(filter)
	if r.Compact == nil || *r.Compact {
		events = compact(events)
	}
	return events, nil
}

// parseTime reads a time, or a date that stands for the moment intoDay after its start.
func parseTime(name, text string, intoDay time.Duration) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(intoDay), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"} {
		if moment, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is %.60q; write it like 2030-01-31 or 2030-01-31T14:00:00Z", name, text)
}

func cleanID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

func (r *request) auditEvent(context.Context) (any, error) {
	return r.options.Trail.Event(cleanID(r.EventID))
}

func (r *request) auditArtifact(context.Context) (any, error) {
	picture, event, err := r.options.Trail.Artifact(cleanID(r.ArtifactID))
	if err != nil {
		return nil, err
	}
	artifact := struct {
		ID      string `json:"artifactId"`
		EventID string `json:"eventId"`
		Kind    string `json:"kind"`
		Type    string `json:"mimeType"`
		Size    int    `json:"sizeBytes"`
		Image   []byte `json:"imageBase64,omitempty"`
	}{cleanID(r.ArtifactID), event.ID, "screenshot", http.DetectContentType(picture), len(picture), nil}
	if r.IncludeImage == nil || *r.IncludeImage {
		r.reply.image = &mcp.ImageContent{MIMEType: artifact.Type, Data: picture}
		// A model cannot see base64 in text, so a large picture is not repeated there.
		if len(picture) <= maxScreenshotBytes {
			artifact.Image = picture
		}
	}
	return artifact, nil
}

package gateway

import (
	"context"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/caddy-computers/caddy-computers/backends"
	"github.com/caddy-computers/caddy-computers/internal/contract"
	"github.com/caddy-computers/caddy-computers/internal/fleet"
)

func (g *Gateway) viewerFileRoutes() routes {
	forViewer := func(transfer func(http.ResponseWriter, *request, backends.Identity, accessCheck) error) handler {
		return g.withSession(func(w http.ResponseWriter, r *request, s *session) error {
			return transfer(w, r, s.computer, g.sessionCheck(r, s))
		})
	}
	return routes{sessionsPath + "/{id}/files/{path...}": {http.MethodGet: forViewer(g.download), http.MethodPut: forViewer(g.upload)}}
}

func fileTooLarge(limit int64) error {
	return &refusal{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("The file is larger than max_file_size, which is %d bytes.", limit)}
}

// download sends a workspace file as an attachment, or lists a path that ends in a slash.
func (g *Gateway) download(w http.ResponseWriter, r *request, computer backends.Identity, check accessCheck) error {
	ctx, stop := g.guard(r.Context(), r.settings, check)
	defer stop()
	file := contract.FileRef{Path: r.PathValue("path")}
	if file.Path == "" || strings.HasSuffix(file.Path, "/") {
		listing, err := ask(ctx, g, computer, contract.ListFiles, file)
		if err != nil {
			return err
		}
		return writeJSON(w, listing)
	}
	var info contract.FileInfo
	var content net.Conn
	err := g.fleet.Use(ctx, computer, func(worker *fleet.Worker) (err error) {
		info, content, err = contract.ReadFile.Open(ctx, worker.Link, file)
		return err
	})
	if err != nil {
		return err
	}
	defer content.Close()
	defer context.AfterFunc(ctx, func() { content.Close() })()
	if info.Size < 0 || info.Size > r.settings.MaxFileBytes {
		return fileTooLarge(r.settings.MaxFileBytes)
	}
	// A worker's bytes must never run as a page on our origin.
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(file.Path)}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Content-Length", strconv.FormatInt(info.Size, 10))
	_, _ = io.CopyN(w, content, info.Size) // the length shows the client a transfer that broke off
	return nil
}

// upload replaces a workspace file, whole or not at all.
func (g *Gateway) upload(w http.ResponseWriter, r *request, computer backends.Identity, check accessCheck) error {
	limit := r.settings.MaxFileBytes
	if r.ContentLength > limit {
		return fileTooLarge(limit)
	}
	ctx, stop := g.guard(r.Context(), r.settings, check)
	defer stop()
	var info contract.FileInfo
	err := g.fleet.Use(ctx, computer, func(worker *fleet.Worker) (err error) {
		info, err = contract.WriteFile.Send(ctx, worker.Link, contract.FileRef{Path: r.PathValue("path"), MaxBytes: limit}, http.MaxBytesReader(w, r.Body, limit))
		return err
	})
	if err == nil {
		return writeJSON(w, info)
	}
	if explain(err) == errTooLarge {
		return fileTooLarge(limit)
	}
	return err
}

package browsertools

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddy-computers/caddy-computers/workerimage/browser"
)

// maxImageBytes bounds an image in a reply. A larger one is only saved.
const maxImageBytes = 10 << 20

// capture saves a screenshot, and puts it in the reply if inline is set and it fits.
func (r *request) capture(ctx context.Context, shot browser.Screenshot, filename string, inline bool) (string, error) {
	if shot.FullPage && shot.Element != nil {
		return "", errors.New("capture either an element or the full page, not both")
	}
	image, err := r.tab.Screenshot(ctx, shot)
	if err != nil {
		return "", err
	}
	if inline && len(image) > maxImageBytes {
		r.browser.Note("The image is too large to return, so it was only saved. Try type jpeg, or a smaller part.")
	} else if inline {
		r.image = &mcp.ImageContent{Data: image, MIMEType: "image/" + shot.Format}
	}
	return r.workspace.saveBytes(filename, image)
}

func imageFormat(asked, filename string) string {
	byExtension := map[string]string{".jpg": "jpeg", ".jpeg": "jpeg", ".webp": "webp"}
	return cmp.Or(asked, byExtension[strings.ToLower(filepath.Ext(filename))], "png")
}

func (r *request) takeScreenshot(ctx context.Context, a *mcpArguments) (reply, error) {
	element, err := r.optional(ctx, a.Target, false)
	if err != nil {
		return reply{}, err
	}
	shot := browser.Screenshot{Format: imageFormat(a.Type, a.Filename), FullPage: a.FullPage, Element: element}
	path, err := r.capture(ctx, shot, cmp.Or(a.Filename, r.output("page-"+randomHex(8)+"."+shot.Format)), a.Filename == "")
	return reply{result: "Saved the screenshot to " + path}, err
}

func (r *request) printTo(ctx context.Context, filename string) (string, error) {
	return r.workspace.save(filename, func(file io.Writer) error { return r.tab.PDF(ctx, file) })
}

func (r *request) savePDF(ctx context.Context, a *mcpArguments) (reply, error) {
	path, err := r.printTo(ctx, cmp.Or(a.Filename, r.output("page-"+randomHex(8)+".pdf")))
	return reply{result: "Saved the PDF to " + path}, err
}

// Package panel holds the viewer's page and its <computer-panel> web component.
package panel

import (
	"embed"
	"html/template"
)

// Assets holds the scripts and styles, under assets/.
//
//go:embed assets/*.js assets/*.css assets/*.svg
var Assets embed.FS

//go:embed index.html
var page string

// Page is the standalone page. Its data is its own public address.
var Page = template.Must(template.New("page").Parse(page))

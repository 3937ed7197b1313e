package main

import (
	"embed"
	"encoding/json"
	"html/template"
	"net/http"
	"sync"
)

//go:embed web/index.html web/chat.css web/chat.js
var web embed.FS

var chatPage = template.Must(template.ParseFS(web, "web/index.html"))

// chat is the app's backend.
type chat struct {
	origin, shopURL string
	gateway         *gateway
	working         sync.Mutex // held while the agent works
}

func (c *chat) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /web/", http.FileServerFS(web))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _ = chatPage.Execute(w, c.gateway.url) })
	mux.HandleFunc("POST /credential", c.sendCredential)
	mux.HandleFunc("POST /messages", c.answer)
	protected := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The gateway allows this one origin, and no other name may reach the credential.
		if "http://"+r.Host != c.origin {
			http.Redirect(w, r, c.origin, http.StatusSeeOther)
			return
		}
		protected.ServeHTTP(w, r)
	})
}

func (c *chat) sendCredential(w http.ResponseWriter, r *http.Request) {
	token, err := c.gateway.viewerToken(r.Context())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	_ = json.NewEncoder(w).Encode(token)
}

// answer runs the script, whatever the message, and sends what the agent says as lines of JSON.
func (c *chat) answer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	say := func(text string) {
		_ = json.NewEncoder(w).Encode(text)
		_ = http.NewResponseController(w).Flush()
	}
	if !c.working.TryLock() {
		say("I am still busy with the last message.")
		return
	}
	defer c.working.Unlock()
	if err := fetchInvoice(r.Context(), c.gateway, c.shopURL, say); err != nil {
		say("I had to stop. " + err.Error())
	}
}

package main

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
)

const shopPassword = "demo"

//go:embed shop.html
var shopHTML string

var shopPages = template.Must(template.New("").Parse(shopHTML))

type invoice struct{ Number, Items, Total string }

var invoices = []invoice{
	{"INV-1042", "Dot-grid notebooks, 6", "€84.00"},
	{"INV-0987", "Fountain pen and ink", "€56.50"},
	{"INV-0913", "Desk calendar", "€18.00"},
}

// newShop returns the site that the agent visits.
func newShop() http.Handler {
	secret := rand.Text()
	show := func(w http.ResponseWriter, page string, data any) { _ = shopPages.ExecuteTemplate(w, page, data) }
	signedIn := func(serve http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if cookie, err := r.Cookie("shop"); err != nil || cookie.Value != secret {
				show(w, "sign-in", false)
				return
			}
			serve(w, r)
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { show(w, "home", nil) })
	mux.HandleFunc("POST /invoices", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("password") != shopPassword {
			show(w, "sign-in", true)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "shop", Value: secret, HttpOnly: true})
		http.Redirect(w, r, "/invoices", http.StatusSeeOther)
	})
	mux.HandleFunc("GET /invoices", signedIn(func(w http.ResponseWriter, _ *http.Request) { show(w, "invoices", invoices) }))
	for _, invoice := range invoices {
		mux.HandleFunc("GET /invoices/"+invoice.Number+".csv", signedIn(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/csv")
			w.Header().Set("Content-Disposition", "attachment")
			fmt.Fprintf(w, "number,items,total\n%s,%q,%s\n", invoice.Number, invoice.Items, invoice.Total)
		}))
	}
	return mux
}

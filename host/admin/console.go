package admin

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed console/*.html console/*.css console/*.svg console/*.js
var console embed.FS

// consolePolicy lets the page load and call nothing but this host, and makes it an error to turn text into markup.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// serveConsole adds the console's files, which hold no data and so need no credentials. A link from another site may
// lead to the page, whose own requests are guarded like any.
func (a api) serveConsole(mux *http.ServeMux) {
	plain := func(serve http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-cache")
			w.Header().Set("Content-Security-Policy", consolePolicy)
			if err := a.checkName(r); err != nil {
				fail(w, err)
				return
			}
			serve(w, r)
		}
	}
	mux.Handle("GET /console/{file}", plain(http.FileServerFS(console).ServeHTTP))
	mux.Handle("GET /{$}", plain(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if a.asksForCredentials(w, r) { // a browser shows the page all the same, which then asks for a token
			w.WriteHeader(http.StatusUnauthorized)
		}
		page, _ := fs.ReadFile(console, "console/index.html")
		_, _ = w.Write(page)
	}))
}

// asksForCredentials keeps a request that shows none out of the audit log, since that is how every browser begins.
func (a api) asksForCredentials(w http.ResponseWriter, r *http.Request) bool {
	_, asks := a.Host.Tenants.Guards()
	if proof := proofOf(r); asks && (proof.Authorization != "" || len(proof.Certificates) > 0) {
		if _, session, err := a.Host.Tenants.Admit(r.Context(), proof); err == nil {
			session.Close()
			return false
		}
	}
	if asks {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	return asks
}

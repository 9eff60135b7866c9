package api

import (
	"context"
	"net/http"
)

// serveHeld serves a request that may wait. It ends the wait when the caller's token
// ends, and checks the token again before anything is sent.
func (s *server) serveHeld(w http.ResponseWriter, r *http.Request, who caller) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		s.control.AwaitTokenEnd(ctx, who.secret)
		cancel()
	}()
	s.mux.ServeHTTP(&rechecked{ResponseWriter: w, server: s, request: r}, r.WithContext(ctx))
}

// rechecked replaces an answer with a problem, unless the request's token is still valid.
type rechecked struct {
	http.ResponseWriter
	server        *server
	request       *http.Request
	begun, denied bool
}

func (w *rechecked) WriteHeader(status int) {
	if w.begun {
		return
	}
	w.begun = true
	if _, denied := w.server.identify(w.request); denied != nil {
		w.denied = true
		w.Header().Del("Content-Length")
		w.Header().Del("Content-Encoding")
		denied.write(w.ResponseWriter)
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *rechecked) Write(text []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); w.denied {
		return len(text), nil
	}
	return w.ResponseWriter.Write(text)
}

// Unwrap lets huma set the deadline for a body.
func (w *rechecked) Unwrap() http.ResponseWriter { return w.ResponseWriter }

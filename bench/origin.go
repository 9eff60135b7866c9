//go:build linux

package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

const slowAnswer = 25 * time.Millisecond

// startNginxOrigin returns the address of an origin that is cheap enough to
// share a core with the load generator.
func (l *lab) startNginxOrigin(ctx context.Context, t tenant, prefix []string) (string, error) {
	s, err := l.newServer("origin", "")
	if err != nil {
		return "", err
	}
	s.argv = slices.Concat(prefix, nginxCommand(s, "origin.conf"))
	if err := s.render("origin.conf"); err != nil {
		return "", err
	}
	if err := s.start(); err != nil {
		return "", err
	}
	return s.HTTP, s.blame(s.await(ctx, l.Cap, func(ctx context.Context) error { return s.fetch(ctx, overHTTP, t) }))
}

// startGoOrigin answers /download with transfer bytes, takes as many at /upload,
// and answers the rest with responseSize bytes: /slow after slowAnswer.
func startGoOrigin(transfer int64) *httptest.Server {
	send := func(size int64) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
			_, _ = io.CopyN(w, zeros{}, size) // the client checks the length
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/", send(responseSize))
	mux.Handle("/download", send(transfer))
	mux.HandleFunc("/upload", func(w http.ResponseWriter, r *http.Request) {
		if size, err := io.Copy(io.Discard, r.Body); err != nil || size != transfer {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	mux.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil || rig.Pause(r.Context(), slowAnswer) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		send(responseSize)(w, r)
	})
	return httptest.NewServer(mux)
}

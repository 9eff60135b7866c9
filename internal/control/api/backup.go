package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	linesType = "application/x-ndjson"
	// Each backup holds one of the store's few readers for as long as it takes.
	maxBackups  = 2
	maxRestores = 1
)

// backupRoutes are streams, which huma describes but does not serve.
func (s *server) backupRoutes() {
	s.mux.Handle("GET /v1/backup", inTurn(maxBackups, s.serveBackup))
	s.mux.Handle("POST /v1/restore", inTurn(maxRestores, s.serveRestore))

	spec, text := s.api.OpenAPI(), &huma.Schema{Type: huma.TypeString}
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[wire.Problem](), reflect.TypeFor[problem]())
	file := map[string]*huma.MediaType{wire.BackupType: {}}
	describe := func(mediaType string, body reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: spec.Components.Schemas.Schema(body, true, "")}}
	}
	spec.AddOperation(&huma.Operation{
		OperationID: "backup", Method: http.MethodGet, Path: "/v1/backup", Summary: "Read all of the store, encrypted under the key file",
		Responses: map[string]*huma.Response{"200": {Description: "The backup", Content: file}},
	})
	spec.AddOperation(&huma.Operation{
		OperationID: "restore", Method: http.MethodPost, Path: "/v1/restore", Summary: "Bring back a backup, through the stages",
		Parameters: []*huma.Param{
			{Name: "confirm", In: "query", Schema: text, Description: "What a 409 gave, or yes, to delete the documents that the backup lacks"},
			{Name: wire.BackupKeyHeader, In: "header", Schema: text, Description: "The text of the backup's key file, if it is not control's"},
		},
		RequestBody: &huma.RequestBody{Required: true, Content: file},
		Responses: map[string]*huma.Response{
			"200": {Description: "Progress and then the outcome, one event a line", Content: describe(linesType, reflect.TypeFor[wire.RestoreEvent]())},
			"409": {Description: "Deletions need confirming", Content: describe(problemType, reflect.TypeFor[wire.SurplusProblem]())},
		},
	})
}

// inTurn serves up to limit requests at a time. The others wait.
func inTurn(limit int, serve func(*transfer, *http.Request)) http.HandlerFunc {
	turns := make(chan struct{}, limit)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			t := &transfer{ResponseWriter: w, deadlines: http.NewResponseController(w), body: http.MaxBytesReader(w, r.Body, wire.MaxBackupBytes), what: "backup"}

			serve(t, r)
		case <-r.Context().Done():
			newProblem(http.StatusServiceUnavailable, "the request was cancelled; send it again").write(w)
		}
	}
}

// transfer is an exchange of any length, which fails if the client stalls.
type transfer struct {
	http.ResponseWriter
	deadlines *http.ResponseController
	body      io.Reader
	// what is how an error names the body.
	what string
	// begun says that the answer's status has been sent.
	begun bool
}

func (t *transfer) Read(p []byte) (int, error) {
	_ = t.deadlines.SetReadDeadline(time.Now().Add(bodyTimeout))
	n, err := t.body.Read(p)
	// Once the body has ended, a deadline that passes would cancel the request.
	_ = t.deadlines.SetReadDeadline(time.Time{})
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return n, newProblem(http.StatusRequestEntityTooLarge, "the backup is larger than the API takes; restore it offline")
	} else if err != nil && !errors.Is(err, io.EOF) {
		return n, newProblem(http.StatusBadRequest, "the "+t.what+" broke off on its way, and nothing was changed; send it again")
	}
	return n, err
}

func (t *transfer) Write(p []byte) (int, error) {
	t.begun = true
	_ = t.deadlines.SetWriteDeadline(time.Now().Add(bodyTimeout))
	return t.ResponseWriter.Write(p)
}

func (s *server) serveBackup(t *transfer, r *http.Request) {
	t.Header().Set("Content-Type", wire.BackupType)
	if err := s.control.Backup(r.Context(), t); err != nil {
		failure := s.explain(err)
		if t.begun {
			panic(http.ErrAbortHandler) // The client must not take what it has for the whole.
		}
		failure.write(t)
	}
}

func (s *server) serveRestore(t *transfer, r *http.Request) {
	send := func(event wire.RestoreEvent) {
		t.Header().Set("Content-Type", linesType)
		_ = json.NewEncoder(t).Encode(event) // A client that has left cancels the request.
		_ = t.deadlines.Flush()
	}
	request := control.RestoreRequest{Backup: t, Confirm: r.URL.Query().Get("confirm"), Report: send}
	if text := r.Header.Get(wire.BackupKeyHeader); text != "" {
		var ok bool
		if request.Key, ok = store.ParseKey(text); !ok {
			newProblem(http.StatusBadRequest, wire.BackupKeyHeader+" is not a key; send the text of the backup's key file").write(t)
			return
		}
	}
	restored, err := s.control.Restore(r.Context(), request)
	surplus, unconfirmed := errors.AsType[*wire.Surplus](err)
	switch {
	case err == nil:
		send(wire.RestoreEvent{Restored: restored})
	case t.begun:
		send(wire.RestoreEvent{Problem: (*wire.Problem)(s.explain(err))})
	case unconfirmed:
		t.Header().Set("Content-Type", problemType)
		t.WriteHeader(http.StatusConflict)
		_ = json.NewEncoder(t).Encode(wire.SurplusProblem{Problem: wire.Problem(*newProblem(http.StatusConflict, err.Error())), Surplus: surplus})
	case errors.Is(err, store.ErrBadBackup), errors.Is(err, store.ErrWrongKey):
		newProblem(http.StatusUnprocessableEntity, err.Error()).write(t)
	default:
		s.explain(err).write(t)
	}
}

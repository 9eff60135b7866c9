package console

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"
)

// inProcess carries calls to a handler with no network between. Replies stream.
type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	// As over a socket, a caller's deadline is only a caller who leaves.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	forget := context.AfterFunc(r.Context(), cancel)
	r = r.Clone(ctx)
	r.Body = cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = writer.CloseWithError(ctx.Err()) })
	w := &pipedReply{header: http.Header{}, PipeWriter: writer, begun: make(chan struct{})}
	go func() {
		defer forget()
		defer cancel()
		defer func() {
			// As under a server, a handler's panic ends its request alone. huma panics when the caller has left.
			if cause := recover(); cause != nil {
				if cause != http.ErrAbortHandler && ctx.Err() == nil { //nolint:errorlint // it is thrown bare
					slog.Error("the API panicked", "path", r.URL.Path, "cause", cause, "stack", string(debug.Stack()))
				}
				w.WriteHeader(http.StatusInternalServerError)
				_ = writer.CloseWithError(io.ErrUnexpectedEOF)
			}
		}()
		t.handler.ServeHTTP(w, r)
		w.Flush()
		_ = writer.Close()
	}()
	<-w.begun
	return &http.Response{
		Status: fmt.Sprint(w.status, " ", http.StatusText(w.status)), StatusCode: w.status, Header: w.sent,
		Body: pipedBody{reader, cancel}, ContentLength: -1, Request: r,
	}, nil
}

// pipedReply is the handler's end. begun closes once status and sent are set.
type pipedReply struct {
	*io.PipeWriter
	header, sent http.Header
	status       int
	begun        chan struct{}
}

func (w *pipedReply) Header() http.Header { return w.header }
func (w *pipedReply) Flush()              { w.WriteHeader(http.StatusOK) }

func (w *pipedReply) WriteHeader(status int) {
	if w.status == 0 {
		w.status, w.sent = status, w.header.Clone()
		close(w.begun)
	}
}

func (w *pipedReply) Write(data []byte) (int, error) {
	w.Flush()
	return w.PipeWriter.Write(data)
}

// pipedBody is the client's end. Closing it cancels the handler.
type pipedBody struct {
	io.Reader
	cancel context.CancelFunc
}

func (b pipedBody) Close() error {
	b.cancel()
	return nil
}

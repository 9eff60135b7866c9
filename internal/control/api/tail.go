package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	tailPath    = "/v1/tenants/{name}/tail"
	tailPattern = "GET " + tailPath
	// maxReceiptBytes has room for wire.MaxFirstReceipts, with every byte escaped.
	maxReceiptBytes = 4 << 20
	// stalledAfter is how long a client may take over one write of a stream.
	stalledAfter = 30 * time.Second
)

type tailInput struct {
	Name string `path:"name"`
	wire.TailQuery
}

type errorsInput struct {
	Name string `path:"name"`
	All  bool   `query:"all" doc:"With true, also list the statuses of 500 or more that came from origins, routes, rules or actions."`
}

func (s *server) tailRoutes() {
	register(s, route{id: "list-errors", method: http.MethodGet, path: "/v1/tenants/{name}/errors", summary: "List a tenant's recent edge errors on every node"},
		func(ctx context.Context, in *errorsInput) (*reply[wire.ErrorList], error) {
			return answer(s.control.RecentErrors(ctx, in.Name, in.All, s.options.Node))
		})
	register(s, route{id: "tail", method: http.MethodGet, path: tailPath, summary: "Stream a tenant's requests from every node"}, s.tail)
	s.api.OpenAPI().Paths[tailPath].Get.Responses[strconv.Itoa(http.StatusOK)] = &huma.Response{
		Description: "Server-sent events. The data of each is one of these.",
		Content: map[string]*huma.MediaType{
			wire.EventStreamType: {Schema: s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[wire.TailEvent](), true, "")},
		},
	}
	register(s, route{
		id: "get-watches", method: http.MethodPost, path: feedPath + "/watches", summary: "Read what is being tailed (nodes only)",
		body: reflect.TypeFor[wire.WatchRequest](), maxBody: maxReceiptBytes,
	}, func(ctx context.Context, in *waitInput) (*reply[wire.WatchSet], error) {
		if err := checkRecordCount("receipts", in.RawBody); err != nil {
			return nil, err
		}
		return longPoll(s.control.Watches)(ctx, in)
	})
	register(s, route{
		id: "send-requests", method: http.MethodPost, path: feedPath + "/requests", summary: "Send the requests that tails have selected (nodes only)",
		body: reflect.TypeFor[wire.RequestBatch](), maxBody: wire.MaxLogBatchBytes,
	}, s.takeRequests)
}

// checkRecordCount comes before a body is decoded, when each "{}," would become a whole record.
func checkRecordCount(path string, body []byte) error {
	if n := countValues(body); n > maxLogValues {
		return tooMany(path, n, "JSON values", maxLogValues)
	}
	return nil
}

func (s *server) takeRequests(_ context.Context, in *struct{ RawBody []byte }) (*struct{}, error) {
	var batch wire.RequestBatch
	err := checkRecordCount("logs", in.RawBody)
	if err == nil {
		err = decodeMessage(in.RawBody, &batch, false)
	}
	if err == nil {
		err = s.control.TakeRequests(batch)
	}
	if errors.Is(err, control.ErrSettling) {
		return nil, newProblem(http.StatusServiceUnavailable, err.Error())
	}
	return nil, err
}

func (s *server) tail(ctx context.Context, in *tailInput) (*huma.StreamResponse, error) {
	in.Resume = cmp.Or(in.Resume, rand.Text())
	tail, err := s.control.OpenTail(ctx, in.Name, in.TailQuery)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(c huma.Context) {
		defer tail.Close()
		r, w := humago.Unwrap(c)
		w.Header().Set("Content-Type", wire.EventStreamType)
		w.Header().Set("X-Accel-Buffering", "no")
		w.WriteHeader(http.StatusOK)
		if r.Method == http.MethodHead || flush(w, fmt.Appendf(nil, "retry: 500\nid: %s\n\n", in.Resume)) != nil {
			return
		}
		// However it ends, the client learns the reason when it asks again.
		_ = tail.Stream(ctx, func(events []wire.TailEvent) error { return flush(w, serverSent(events)) })
	}}, nil
}

// serverSent returns events as a stream has them. For none, it returns a comment, which shows that control is there.
func serverSent(events []wire.TailEvent) []byte {
	if len(events) == 0 {
		return []byte(":\n\n")
	}
	var text bytes.Buffer
	for _, event := range events {
		if data, err := json.Marshal(event); err == nil {
			fmt.Fprintf(&text, "data: %s\n\n", data)
		}
	}
	return text.Bytes()
}

func flush(w http.ResponseWriter, text []byte) error {
	stream := http.NewResponseController(w)
	_ = stream.SetWriteDeadline(time.Now().Add(stalledAfter)) // a writer that has none is no socket
	if _, err := w.Write(text); err != nil {
		return err
	}
	return stream.Flush()
}

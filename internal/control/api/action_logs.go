package api

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxLogValues has room for every field of every line. It is checked before a batch is
// decoded, when each "{}," would become a whole line.
const maxLogValues = 16 * wire.MaxLogBatchLines

type logsInput struct {
	Name    string `path:"name"`
	Errors  bool   `query:"errors" doc:"With true, list only failed runs and console.error."`
	Action  string `query:"action" doc:"List only this action's lines."`
	Request string `query:"request" doc:"List only the lines of the request with this X-Request-Id."`
	Since   string `query:"since" doc:"List only the lines since an RFC 3339 time, or of the last while, such as 10m."`
	After   string `query:"after" doc:"The previous page's next, or its cursor."`
	Limit   int    `query:"limit" minimum:"0" maximum:"1000" doc:"The most lines to return. The default is 1000."`
}

func (s *server) logRoutes() {
	register(s, route{id: "list-logs", method: http.MethodGet, path: "/v1/tenants/{name}/logs", summary: "List what a tenant's actions have logged, oldest first"},
		func(ctx context.Context, in *logsInput) (*reply[wire.LogPage], error) {
			since, err := wire.ParseSince(in.Since, time.Now())
			if err != nil {
				return nil, invalid(tenant.Problem{Path: "query.since", Message: err.Error()})
			}
			return answer(s.control.Logs(ctx, in.Name, wire.LogQuery{
				Errors: in.Errors, Action: in.Action, RequestID: in.Request, Since: since, After: in.After, Limit: in.Limit,
			}))
		})
	register(s, route{
		id: "send-logs", method: http.MethodPost, path: feedPath + "/logs", summary: "Send what actions have logged (nodes only)",
		body: reflect.TypeFor[wire.LogBatch](), maxBody: wire.MaxLogBatchBytes,
	}, func(_ context.Context, in *struct{ RawBody []byte }) (*struct{}, error) {
		if n := countValues(in.RawBody); n > maxLogValues {
			return nil, tooMany("tenants", n, "JSON values", maxLogValues)
		}
		var batch wire.LogBatch
		if err := decodeMessage(in.RawBody, &batch, false); err != nil {
			return nil, err
		}
		return nil, s.control.TakeLogs(batch)
	})
}

// countValues returns about how many values a JSON text has.
func countValues(text []byte) (count int) {
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == ',' && !quoted:
			count++
		}
	}
	return count + 1
}

package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxReportBytes = 8 << 20

type feedInput struct {
	Log   string `query:"log" doc:"The log that after is a position in."`
	After uint64 `query:"after" doc:"The last sequence number that the node has."`
	Waiting
}

type reportInput struct {
	Name    string `path:"name" maxLength:"253"`
	RawBody []byte
}

func (s *server) feedRoutes() {
	register(s, route{id: "list-nodes", method: http.MethodGet, path: "/v1/nodes", summary: "List nodes and their progress"},
		func(ctx context.Context, in *Paging) (*reply[wire.NodeList], error) {
			return answer(s.control.Nodes(ctx, in.After, in.Limit))
		})
	register(s, route{id: "get-feed", method: http.MethodGet, path: feedPath, summary: "Read the change log (nodes only)"},
		func(ctx context.Context, in *feedInput) (*reply[wire.Feed], error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			return answer(s.control.Feed(ctx, in.Log, in.After, wait))
		})
	register(s, route{
		id: "put-report", method: http.MethodPut, path: reportPath, summary: "Report a node's progress (nodes only)",
		body: reflect.TypeFor[wire.Report](), maxBody: maxReportBytes,
	}, func(ctx context.Context, in *reportInput) (*struct{}, error) {
		// A newer node may send fields that this release does not know.
		var report wire.Report
		if err := decodeMessage(in.RawBody, &report, false); err != nil {
			return nil, err
		}
		return nil, s.control.Report(ctx, in.Name, report)
	})
}

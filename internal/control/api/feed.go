package api

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	maxReportBytes = 8 << 20
	maxLookupBytes = 1 << 20
	maxNoticeBytes = 4 << 10
)

type feedInput struct {
	Log      string `query:"log" doc:"The log that after is a position in."`
	After    uint64 `query:"after" doc:"The last sequence number that the node has."`
	Node     string `query:"node" maxLength:"253" doc:"The node that asks."`
	Stage    int    `query:"stage" minimum:"0" maximum:"1000" doc:"The node's stage."`
	Format   int    `query:"format" doc:"The newest format of the feed that the node reads."`
	Brief    bool   `query:"brief" doc:"Leaves out the documents that the node should have."`
	Mandates string `query:"mandates" doc:"The tag of the mandates that the node has."`
	Standby  int64  `query:"standby" doc:"A standby node's delay, in nanoseconds."`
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
			if in.Format != 0 && in.Format < wire.FeedFormat {
				return nil, newProblem(http.StatusConflict, fmt.Sprintf("the node reads feed format %d, and control sends %d; upgrade the node", in.Format, wire.FeedFormat))
			}
			return answer(s.control.Feed(ctx, wire.FeedRequest{
				Node: in.Node, Stage: in.Stage, Log: in.Log, After: in.After, Wait: wait, Brief: in.Brief, Mandates: in.Mandates,
				Standby: time.Duration(in.Standby),
			}))
		})
	register(s, route{
		id: "look-up", method: http.MethodPost, path: feedPath + "/lookup", summary: "Read tenants out of the log's order (nodes only)",
		body: reflect.TypeFor[wire.Lookup](), maxBody: maxLookupBytes,
	}, func(ctx context.Context, in *struct{ RawBody []byte }) (*reply[wire.LookupResult], error) {
		var lookup wire.Lookup
		if err := decodeMessage(in.RawBody, &lookup, false); err != nil {
			return nil, err
		}
		lookup.Stage = max(lookup.Stage, 0)
		return answer(s.control.Lookup(ctx, lookup))
	})
	register(s, route{
		id: "get-notices", method: http.MethodPost, path: feedPath + "/notices", summary: "Read purges and challenges (nodes only)",
		body: reflect.TypeFor[wire.NoticeRequest](), maxBody: maxNoticeBytes,
	}, longPoll(s.control.Notices))
	register(s, route{id: "forget-node", method: http.MethodDelete, path: "/v1/nodes/{name}", summary: "Remove a node that is gone for good"},
		func(ctx context.Context, in *nameInput) (*struct{}, error) {
			return nil, s.control.Forget(ctx, in.Name)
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

// longPoll handles a request from another process of the fleet, which may be of a later release.
func longPoll[Request, Answer any](serve func(context.Context, Request, time.Duration) (Answer, error)) func(context.Context, *waitInput) (*reply[Answer], error) {
	return func(ctx context.Context, in *waitInput) (*reply[Answer], error) {
		var request Request
		wait, err := in.duration()
		if err == nil {
			err = decodeMessage(in.RawBody, &request, false)
		}
		if err != nil {
			return nil, err
		}
		return answer(serve(ctx, request, wait))
	}
}

package api

import (
	"net/http"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestDataRoutes(t *testing.T) {
	t.Parallel()
	f := startWith(t, control.Options{Token: "operator", CheckData: func(_ wire.DataKind, content []byte) (control.DataFacts, error) {
		if string(content) == "bad" {
			return control.DataFacts{}, &wire.LineError{Line: 3, Message: "it is bad; mend it"}
		}
		return control.DataFacts{Entries: len(content)}, nil
	}})
	f.call("PUT /v1/data/maps", "a", 404, "write geoip")
	f.call("PUT /v1/data/bots", "bad", 422, `"path":"line 3"`)
	announce := func(r *http.Request) *http.Request {
		r.ContentLength = wire.MaxDataBytes + 1
		return r
	}
	if got := serve(New(f.service, Options{}), "PUT /v1/data/bots", "operator", announce); got.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a file over the limit: %d %s", got.Code, got.Body)
	}
	f.call("POST /v1/data/bots/confirm", "", 409, "no version of bots is held")
	f.call("POST /v1/data/bots/rollback", "", 409, "nothing to roll back")
	f.call("PUT /v1/data/bots", "", 200, `"state":"held"`)
	f.call("GET /metrics", "", 200, `bulkhead_control_data_held{kind="bots"} 1`)
	f.call("POST /v1/data/bots/confirm", "", 200, "no node has joined")

	text, _ := f.call("PUT /v1/data/bots", "a=b&c", 200, `"version":2`)
	f.call("GET /v1/feed/data/"+parse[wire.DataVersion](text).SHA256, "", 200, "a=b&c", asNode)
	f.call("GET /v1/feed/data/00", "", 404, "not kept", asNode)
	f.call("GET /v1/data/bots/versions/2/file", "", 200, "a=b&c")
	f.call("GET /v1/data/bots/versions/3", "", 404, "no version 3")
	f.call("GET /v1/data/bots/versions/1?wait=1m", "", 200, `"state":"overtaken"`)
	f.call("POST /v1/data/bots/rollback", `{"too": 1}`, 422, "too")
	f.call("POST /v1/feed/notices", `{"node": "edge", "data": "none"}`, 200, `"prepare":{"version":2`, asNode)
}

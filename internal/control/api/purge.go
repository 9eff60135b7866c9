package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// purgeWait is the wait of a purge that does not give one.
const purgeWait = "10s"

type purgeInput struct {
	Name string `path:"name"`
	Waiting
	RawBody []byte
}

func (s *server) purgeRoutes() {
	register(s, route{
		id: "purge", method: http.MethodPost, path: "/v1/tenants/{name}/purge", summary: "Drop a tenant's cached responses on every node",
		body: reflect.TypeFor[wire.PurgeRequest](), maxBody: 2 * wire.MaxPurgeBytes, optionalBody: true,
	}, s.purge)
}

func (s *server) purge(ctx context.Context, in *purgeInput) (*reply[wire.Purged], error) {
	var request wire.PurgeRequest
	wait, err := Waiting{Wait: cmp.Or(in.Wait, purgeWait)}.duration()
	if err == nil && len(bytes.TrimSpace(in.RawBody)) > 0 {
		err = decodeMessage(in.RawBody, &request, true)
	}
	if err != nil {
		return nil, err
	}
	purged, err := s.control.Purge(ctx, in.Name, request, wait)
	if errors.Is(err, control.ErrTooManyPurges) {
		return nil, newProblem(http.StatusTooManyRequests, err.Error())
	}
	return answer(purged, err)
}

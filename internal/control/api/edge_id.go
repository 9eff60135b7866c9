package api

import (
	"context"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type edgeIDInput struct {
	Name string `path:"name"`
}

func (s *server) edgeIDRoutes() {
	register(s, route{
		id: "get-edge-id", method: http.MethodGet, path: "/v1/tenants/{name}/edge-id", summary: "Get the id by which origins know a tenant's requests",
	}, func(ctx context.Context, in *edgeIDInput) (*reply[wire.EdgeID], error) {
		return answer(s.control.EdgeID(ctx, in.Name))
	})
}

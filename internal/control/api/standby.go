package api

import (
	"context"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func (s *server) standbyRoutes() {
	register(s, route{
		id: "get-standby", method: http.MethodGet, path: "/v1/tenants/{name}/standby", summary: "Show what the standby fleet serves of a tenant",
	}, func(ctx context.Context, in *nameInput) (*reply[wire.StandbyList], error) {
		return answer(s.control.Standby(ctx, in.Name))
	})
}

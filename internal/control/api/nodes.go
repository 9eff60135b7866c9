package api

import (
	"context"
	"fmt"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type nameInput struct {
	Name string `path:"name"`
}

func (s *server) nodeRoutes() {
	register(s, route{id: "get-node", method: http.MethodGet, path: "/v1/node", summary: "Read this machine's node and its processes"},
		func(context.Context, *struct{}) (*reply[wire.Node], error) {
			if s.options.Node == nil {
				return nil, noNode()
			}
			return answer(s.options.Node.Describe(), nil)
		})
	register(s, route{id: "where", method: http.MethodGet, path: "/v1/where/{host}", summary: "Find a host's tenant and its shard"}, s.where)
}

func noNode() error {
	return newProblem(http.StatusNotFound, "this control plane has no node of its own; ask a node's admin address")
}

func (s *server) where(ctx context.Context, in *HostParameter) (*reply[wire.Placement], error) {
	if s.options.Node == nil {
		placement, err := s.control.Where(ctx, in.Host)
		return answer(placement, hideOthersHost(ctx, placement.Tenant, err))
	}
	var err error
	placement, found := s.options.Node.Where(in.Host)
	if !found {
		err = &control.Refusal{Cause: control.NotFound, Problems: []tenant.Problem{{
			Message: fmt.Sprintf("no tenant serves %s; add it to a tenant's domains", in.Host),
		}}}
	}
	return answer(placement, hideOthersHost(ctx, placement.Tenant, err))
}

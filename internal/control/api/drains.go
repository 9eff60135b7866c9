package api

import (
	"context"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// DrainParameters name a node or a site.
type DrainParameters struct {
	Name string `path:"name" maxLength:"253" doc:"A node or a site."`
	Kind string `query:"kind" enum:"node,site" doc:"Which of the two, where the name is both."`
	Waiting
}

type drainInput struct {
	DrainParameters
	Confirm bool `query:"confirm" doc:"Allows a drain that leaves no healthy node."`
}

func (s *server) drainRoutes() {
	register(s, route{id: "list-drains", method: http.MethodGet, path: "/v1/drains", summary: "List drained nodes and sites, and the DNS servers"},
		func(ctx context.Context, _ *struct{}) (*reply[wire.DrainList], error) {
			view, err := s.control.Steering(ctx)
			return answer(view.DrainList, err)
		})
	register(s, route{id: "drain", method: http.MethodPut, path: "/v1/drains/{name}", summary: "Steer clients away from a node or a site"},
		func(ctx context.Context, in *drainInput) (*reply[wire.DrainChange], error) {
			return s.drain(ctx, &in.DrainParameters, wire.DrainRequest{Confirm: in.Confirm})
		})
	register(s, route{id: "undo-drain", method: http.MethodDelete, path: "/v1/drains/{name}", summary: "End a drain"},
		func(ctx context.Context, in *DrainParameters) (*reply[wire.DrainChange], error) {
			return s.drain(ctx, in, wire.DrainRequest{Undo: true})
		})
}

func (s *server) drain(ctx context.Context, in *DrainParameters, request wire.DrainRequest) (_ *reply[wire.DrainChange], err error) {
	if request.Wait, err = in.duration(); err != nil {
		return nil, err
	}
	request.Kind, request.Name = wire.DrainKind(in.Kind), in.Name
	return answer(s.control.Drain(ctx, request))
}

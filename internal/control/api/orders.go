package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxOrderBytes = 8 << 10

type orderInput struct{ RawBody []byte }

type orderIDInput struct {
	ID string `path:"id" maxLength:"64" doc:"An order's ID, or latest."`
}

func (s *server) orderRoutes() {
	register(s, route{
		id: "create-order", method: http.MethodPost, path: "/v1/orders", summary: "Order the nodes to upgrade or rebuild, stage by stage",
		body: reflect.TypeFor[wire.OrderRequest](), maxBody: maxOrderBytes,
	}, func(ctx context.Context, in *orderInput) (*reply[wire.FleetOrder], error) {
		var request wire.OrderRequest
		if err := decodeMessage(in.RawBody, &request, true); err != nil {
			return nil, err
		}
		return answer(s.control.Order(ctx, request))
	})
	register(s, route{id: "get-order", method: http.MethodGet, path: "/v1/orders/{id}", summary: "Read an order's progress"},
		func(ctx context.Context, in *orderIDInput) (*reply[wire.FleetOrder], error) {
			return answer(s.control.GetOrder(ctx, in.ID))
		})
	register(s, route{id: "cancel-order", method: http.MethodDelete, path: "/v1/orders/{id}", summary: "Cancel an order"},
		func(ctx context.Context, in *orderIDInput) (*reply[wire.FleetOrder], error) {
			return answer(s.control.CancelOrder(ctx, in.ID))
		})
}

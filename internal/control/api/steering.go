package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxFleetRequestBytes = 2 << 20

func (s *server) steeringRoutes() {
	register(s, route{
		id: "get-fleet", method: http.MethodPost, path: "/v1/steering/fleet", summary: "Read what a DNS server answers by",
		body: reflect.TypeFor[wire.FleetRequest](), maxBody: maxFleetRequestBytes,
	}, func(ctx context.Context, in *waitInput) (*reply[wire.Fleet], error) {
		var request wire.FleetRequest
		wait, err := in.duration()
		if err == nil {
			err = decodeMessage(in.RawBody, &request, false)
		}
		if err != nil {
			return nil, err
		}
		return answer(s.control.SteeringFleet(ctx, request, wait))
	})
}

package api

import (
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxFleetRequestBytes = 2 << 20

func (s *server) steeringRoutes() {
	register(s, route{
		id: "get-fleet", method: http.MethodPost, path: "/v1/steering/fleet", summary: "Read what a DNS server answers by",
		body: reflect.TypeFor[wire.FleetRequest](), maxBody: maxFleetRequestBytes,
	}, longPoll(s.control.SteeringFleet))
}

package api

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/control/traffic"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxTrafficValues is checked before a batch is decoded, as maxLogValues is.
const maxTrafficValues = 1 << 17

// TrafficRange is the parameter of the routes that read the history of traffic.
type TrafficRange struct {
	Range string `query:"range" doc:"How far back to look: 15m, 1h, 6h or 24h. The default is 15m."`
}

type trafficInput struct {
	Name string `path:"name"`
	TrafficRange
}

type leadersInput struct {
	Limit int `query:"limit" minimum:"0" maximum:"100" doc:"The most tenants in each list. The default is 10."`
}

func (s *server) trafficRoutes() {
	register(s, route{id: "get-traffic", method: http.MethodGet, path: "/v1/tenants/{name}/traffic", summary: "Get a tenant's requests, errors, latency and cache hits over time"},
		func(ctx context.Context, in *trafficInput) (*reply[wire.Traffic], error) {
			return answer(s.control.Traffic(ctx, in.Name, in.Range))
		})
	register(s, route{id: "get-blocks", method: http.MethodGet, path: "/v1/tenants/{name}/blocks", summary: "Get what a tenant's firewall has stopped"},
		func(ctx context.Context, in *trafficInput) (*reply[wire.Blocks], error) {
			return answer(s.control.Blocks(ctx, in.Name, in.Range))
		})
	register(s, route{id: "list-origins", method: http.MethodGet, path: "/v1/tenants/{name}/origins", summary: "Ask every node how it sees a tenant's origins"},
		func(ctx context.Context, in *nameInput) (*reply[wire.OriginList], error) {
			return answer(s.control.Origins(ctx, in.Name))
		})
	register(s, route{id: "get-fleet-traffic", method: http.MethodGet, path: "/v1/traffic", summary: "Get all tenants' traffic together, over time"},
		func(ctx context.Context, in *TrafficRange) (*reply[wire.Traffic], error) {
			return answer(s.control.FleetTraffic(ctx, in.Range))
		})
	register(s, route{id: "list-traffic-leaders", method: http.MethodGet, path: "/v1/traffic/tenants", summary: "List the busiest tenants, and those that fail most"},
		func(ctx context.Context, in *leadersInput) (*reply[wire.TrafficLeaders], error) {
			return answer(s.control.TrafficLeaders(ctx, in.Limit))
		})
	register(s, route{
		id: "send-traffic", method: http.MethodPost, path: feedPath + "/traffic", summary: "Send tenants' counts (nodes only)",
		body: reflect.TypeFor[wire.TrafficBatch](), maxBody: wire.MaxTrafficBatchBytes,
	}, s.takeTraffic)
}

func (s *server) takeTraffic(ctx context.Context, in *struct{ RawBody []byte }) (*struct{}, error) {
	if n := countValues(in.RawBody); n > maxTrafficValues {
		return nil, tooMany("tenants", n, "JSON values", maxTrafficValues)
	}
	batch := new(wire.TrafficBatch)
	err := decodeMessage(in.RawBody, batch, false)
	if err == nil {
		err = s.control.TakeTraffic(ctx, batch)
	}
	// Not a 5xx, which would send the node's feed to another control too.
	if errors.Is(err, traffic.ErrBusy) {
		err = newProblem(http.StatusTooManyRequests, err.Error())
	}
	return nil, err
}

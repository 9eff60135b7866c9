package api

import (
	"context"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type pictureInput struct {
	Tenant string `query:"tenant" maxLength:"253" doc:"Add this tenant's shard to each node."`
	Site   string `query:"site" doc:"List only this site's nodes; with -, those that name none."`
	Offset int    `query:"offset" minimum:"0" doc:"How many nodes to skip."`
	Limit  int    `query:"limit" minimum:"0" maximum:"1000" doc:"The most nodes to return. The default is 100."`
}

// Counting is the parameter of a census.
type Counting struct {
	Wait string `query:"wait" default:"10s" doc:"How long to count before answering with estimates. At most 5m."`
}

type neighboursInput struct {
	Name string `path:"name"`
	Site string `query:"site" doc:"The site, or - for the nodes that name none. The default is the first."`
	Counting
}

type tenantsOnInput struct {
	Name    string `path:"name"`
	Workers []int  `query:"workers" maxItems:"1024" doc:"The indices of workers, such as 0,3."`
	Counting
}

func (c Counting) take(count func(wait time.Duration) (wire.Census, error)) (*reply[wire.Census], error) {
	wait, err := Waiting(c).duration()
	if err != nil {
		return nil, err
	}
	return answer(count(wait))
}

func (s *server) fleetRoutes() {
	register(s, route{id: "get-fleet-health", method: http.MethodGet, path: "/v1/fleet", summary: "Read the health of every node's workers"},
		func(ctx context.Context, in *pictureInput) (*reply[wire.Picture], error) {
			return answer(s.control.Picture(ctx, wire.PictureQuery(*in)))
		})
	register(s, route{id: "get-neighbours", method: http.MethodGet, path: "/v1/tenants/{name}/neighbours", summary: "Count who shares a tenant's shards"},
		func(ctx context.Context, in *neighboursInput) (*reply[wire.Census], error) {
			return in.take(func(wait time.Duration) (wire.Census, error) {
				return s.control.Neighbours(ctx, in.Name, in.Site, wait)
			})
		})
	register(s, route{id: "get-node-tenants", method: http.MethodGet, path: "/v1/nodes/{name}/tenants", summary: "Count whose shards lie on some workers"},
		func(ctx context.Context, in *tenantsOnInput) (*reply[wire.Census], error) {
			return in.take(func(wait time.Duration) (wire.Census, error) {
				return s.control.TenantsOn(ctx, in.Name, in.Workers, wait)
			})
		})
}

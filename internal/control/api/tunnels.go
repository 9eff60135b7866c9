package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	grantsPath      = feedPath + "/grants"
	tunnelNodesPath = "/v1/tunnel/nodes"
	// tunnelNodesPattern watches its own token: connectors are too many for serveHeld.
	tunnelNodesPattern = "GET " + tunnelNodesPath

	maxGrantRequestBytes = 256 << 10
)

type tunnelNodesInput struct {
	Waiting
	Tag string `query:"tag" maxLength:"64" doc:"Wait while the nodes have this tag."`
}

func (s *server) tunnelRoutes() {
	register(s, route{
		id: "get-grants", method: http.MethodPost, path: grantsPath, summary: "Read the digests of tunnels' tokens (nodes only)",
		body: reflect.TypeFor[wire.GrantRequest](), maxBody: maxGrantRequestBytes,
	}, longPoll(s.control.Grants))
	register(s, route{id: "list-tunnel-nodes", method: http.MethodGet, path: tunnelNodesPath, summary: "List the nodes that a connector dials (tunnels' tokens only)"},
		func(ctx context.Context, in *tunnelNodesInput) (*reply[wire.TunnelNodes], error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			return answer(s.control.TunnelNodes(ctx, callerOf(ctx).secret, in.Tag, wait))
		})
}

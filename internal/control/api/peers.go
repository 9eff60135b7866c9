package api

import (
	"context"
	"net/http"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const membersPath = feedPath + "/members"

type membersInput struct {
	Site string `query:"site" maxLength:"300" doc:"The site. Nodes that name none are a site too."`
}

func (s *server) peerRoutes() {
	register(s, route{id: "list-members", method: http.MethodGet, path: membersPath, summary: "List the layers of a site (nodes only)"},
		func(ctx context.Context, in *membersInput) (*reply[wire.Members], error) {
			return answer(s.control.Members(ctx, in.Site))
		})
}

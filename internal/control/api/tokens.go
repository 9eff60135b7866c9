package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxTokenBytes = 4 << 10

type tokenInput struct{ RawBody []byte }

type nodeTokenInput struct {
	Name string `path:"name" maxLength:"253"`
}

type auditInput struct {
	Tenant string `query:"tenant" doc:"List only what concerns this tenant."`
	Paging
}

func (s *server) tokenRoutes() {
	register(s, route{id: "get-own-token", method: http.MethodGet, path: "/v1/token", summary: "Describe the caller's token"},
		func(ctx context.Context, _ *struct{}) (*reply[wire.Token], error) {
			return answer(callerOf(ctx).Token, nil)
		})
	register(s, route{id: "list-tokens", method: http.MethodGet, path: "/v1/tokens", summary: "List tokens, without their secrets"},
		func(ctx context.Context, in *Paging) (*reply[wire.TokenPage], error) {
			return answer(s.control.Tokens(ctx, in.After, in.Limit))
		})
	register(s, route{
		id: "create-token", method: http.MethodPost, path: "/v1/tokens", summary: "Create a token, which is shown this once",
		body: reflect.TypeFor[wire.TokenRequest](), maxBody: maxTokenBytes,
	}, func(ctx context.Context, in *tokenInput) (*reply[wire.NewToken], error) {
		var request wire.TokenRequest
		if err := decodeMessage(in.RawBody, &request, true); err != nil {
			return nil, err
		}
		return answer(s.control.CreateToken(ctx, request))
	})
	register(s, route{id: "revoke-token", method: http.MethodDelete, path: "/v1/tokens/{name}", summary: "Revoke a token"},
		func(ctx context.Context, in *nameInput) (*reply[wire.Token], error) {
			return answer(s.control.RevokeToken(ctx, in.Name))
		})
	register(s, route{id: "trade-token", method: http.MethodPost, path: "/v1/nodes/{name}/token", summary: "Trade the caller's token for one of node scope"},
		s.tradeToken)
	register(s, route{id: "list-audit", method: http.MethodGet, path: "/v1/audit", summary: "List who changed what, newest first"}, s.audit)
}

func (s *server) tradeToken(ctx context.Context, in *nodeTokenInput) (*reply[wire.NewToken], error) {
	who := callerOf(ctx)
	token, err := s.control.NodeToken(ctx, who.secret)
	if err == nil {
		s.control.Logger().Info("a node traded an operator's token for its own", "node", in.Name, "token_name", who.Name)
	}
	return answer(token, err)
}

func (s *server) audit(ctx context.Context, in *auditInput) (*reply[wire.AuditPage], error) {
	name := cmp.Or(in.Tenant, ownTenant(ctx))
	if refusal := control.ActorOf(ctx).MayReach(wire.TenantRef(name), "query.tenant"); refusal != nil {
		return nil, refusal
	}
	return answer(s.control.Audit(ctx, name, in.After, in.Limit))
}

package api

import (
	"context"
	"net/http"
	"reflect"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type domainInput struct {
	HostParameter
	Tenant string `query:"tenant" doc:"The tenant, where several list the host."`
}

type listDomainsInput struct {
	Paging
	State   string `query:"state" doc:"Only the domains whose certificates are in this state."`
	Tenant  string `query:"tenant" doc:"Only this tenant's."`
	Trouble bool   `query:"trouble" doc:"Only those that someone has to act on."`
}

type renewInput struct{ RawBody []byte }

func (s *server) certificateRoutes() {
	const item = "/v1/domains/{host}"
	register(s, route{id: "list-all-domains", method: http.MethodGet, path: "/v1/domains", summary: "List domains and their certificates"},
		func(ctx context.Context, in *listDomainsInput) (*reply[wire.DomainList], error) {
			filter := wire.DomainFilter{State: wire.CertificateState(in.State), Tenant: in.Tenant, Trouble: in.Trouble}
			return answer(s.control.ListDomains(ctx, filter, in.After, in.Limit))
		})
	register(s, route{id: "get-domain", method: http.MethodGet, path: item, summary: "Read a domain's tenant, certificate and DNS records"},
		func(ctx context.Context, in *domainInput) (*reply[wire.Domain], error) {
			return answer(s.control.Domain(ctx, in.Host, in.Tenant))
		})
	register(s, route{id: "retry-domain", method: http.MethodPost, path: item + "/retry", summary: "Look for a domain's proof, or order its certificate, now"},
		func(ctx context.Context, in *domainInput) (*reply[wire.Domain], error) {
			return answer(s.control.RetryDomain(ctx, in.Host, in.Tenant))
		})
	register(s, route{id: "approve-domain", method: http.MethodPost, path: item + "/approve", summary: "Let a pending domain serve with no proof"},
		func(ctx context.Context, in *domainInput) (*reply[wire.Domain], error) {
			return answer(s.control.ApproveDomain(ctx, in.Host, in.Tenant))
		})
	register(s, route{
		id: "renew-certificates", method: http.MethodPost, path: "/v1/certificates/renew", summary: "Renew ACME certificates early",
		body: reflect.TypeFor[wire.RenewRequest](), maxBody: maxMessageBytes,
	}, func(ctx context.Context, in *renewInput) (*reply[wire.Renewal], error) {
		var request wire.RenewRequest
		if err := decodeMessage(in.RawBody, &request, true); err != nil {
			return nil, err
		}
		return answer(s.control.Renew(ctx, request))
	})
}

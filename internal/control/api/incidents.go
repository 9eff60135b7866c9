package api

import (
	"context"
	"net/http"
	"net/url"
	"reflect"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const maxQuarantineBytes = 8 << 10

type incidentsInput struct {
	Tenant string `query:"tenant" doc:"List only those that name this tenant."`
	Node   string `query:"node" doc:"List only this node's."`
	State  string `query:"state" doc:"List only those that are investigating, contained, resolved or no_culprit."`
	Open   string `query:"open" doc:"With true, list only those that have not ended; with false, only those that have."`
	Paging
}

type incidentInput struct {
	ID string `path:"id"`
}

type releaseInput struct {
	Name string `path:"name"`
	Waiting
}

type quarantineInput struct {
	Name string `path:"name"`
	Waiting
	RawBody []byte
}

func (s *server) incidentRoutes() {
	const quarantinePath = "/v1/tenants/{name}/quarantine"
	register(s, route{id: "list-incidents", method: http.MethodGet, path: "/v1/incidents", summary: "List incidents, newest first"}, s.incidents)
	register(s, route{id: "get-incident", method: http.MethodGet, path: "/v1/incidents/{id}", summary: "Read an incident and its evidence"},
		func(ctx context.Context, in *incidentInput) (*reply[wire.Incident], error) {
			return answer(s.control.Incident(ctx, in.ID, s.localIncidents()))
		})
	register(s, route{
		id: "quarantine", method: http.MethodPut, path: quarantinePath, summary: "Hold a tenant in a cell on every node",
		body: reflect.TypeFor[wire.QuarantineRequest](), maxBody: maxQuarantineBytes, optionalBody: true,
	}, s.quarantine)
	register(s, route{id: "release", method: http.MethodDelete, path: quarantinePath, summary: "End a tenant's quarantine, whatever its cause"},
		func(ctx context.Context, in *releaseInput) (*reply[wire.Override], error) {
			wait, err := in.duration()
			if err != nil {
				return nil, err
			}
			return answer(s.control.Release(ctx, in.Name, wait))
		})
}

func (s *server) localIncidents() []wire.Incident {
	if s.options.Node == nil {
		return nil
	}
	return s.options.Node.Incidents()
}

func (s *server) incidents(ctx context.Context, in *incidentsInput) (*reply[wire.IncidentPage], error) {
	query, err := wire.ParseIncidentQuery(url.Values{
		"tenant": {in.Tenant}, "node": {in.Node}, "state": {in.State}, "open": {in.Open}, "after": {in.After}, "limit": {strconv.Itoa(in.Limit)},
	})
	if err != nil {
		return nil, invalid(tenant.Problem{Message: err.Error()})
	}
	return answer(s.control.Incidents(ctx, query, s.localIncidents()))
}

func (s *server) quarantine(ctx context.Context, in *quarantineInput) (*reply[wire.Override], error) {
	var request wire.QuarantineRequest
	wait, err := in.duration()
	if err == nil && len(in.RawBody) > 0 {
		err = decodeMessage(in.RawBody, &request, true)
	}
	if err != nil {
		return nil, err
	}
	return answer(s.control.Quarantine(ctx, in.Name, request.Reason, wait))
}

func (s *server) status(ctx context.Context, _ *struct{}) (*reply[wire.Status], error) {
	status, err := s.control.Status(ctx)
	if err == nil {
		err = s.control.AddContainment(ctx, &status, s.localIncidents())
	}
	return answer(status, err)
}

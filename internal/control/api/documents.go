package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type listInput struct {
	Text string `query:"q" doc:"List only those whose name, or one of whose domains, holds this text. It may be a URL. A page may then be short, and still have a next."`
	Paging
}

type getInput struct {
	Name        string `path:"name"`
	IfNoneMatch string `header:"If-None-Match" doc:"Answer 304 if the document still has this ETag."`
}

type documentReply struct {
	Status int
	ETag   string `header:"ETag"`
	Body   *tenant.Document
}

type putInput struct {
	Name string `path:"name"`
	Conditional
	RawBody []byte
}

type deleteInput struct {
	Name string `path:"name"`
	Conditional
}

type changeReply struct {
	Status int
	ETag   string `header:"ETag"`
	Body   wire.Change
}

func changed(change wire.Change, err error) (*changeReply, error) {
	out := &changeReply{Status: http.StatusAccepted, Body: change}
	if change.Outcome == wire.Unchanged {
		out.Status = http.StatusOK
	}
	if change.Outcome != wire.Deleted {
		out.ETag = etag(change.Version)
	}
	return out, err
}

// documentRoutes serves tenants or templates, which differ only in name.
func (s *server) documentRoutes(kind wire.Kind) {
	noun := string(kind)
	list := "/v1/" + noun + "s"
	item := list + "/{name}"

	register(s, route{id: "list-" + noun + "s", method: http.MethodGet, path: list, summary: "List or search " + noun + "s"},
		func(ctx context.Context, in *listInput) (*reply[wire.TenantPage], error) {
			return answer(s.list(ctx, kind, *in))
		})
	register(s, route{id: "get-" + noun, method: http.MethodGet, path: item, summary: "Read a " + noun + ", with its keys redacted"},
		func(ctx context.Context, in *getInput) (*documentReply, error) {
			document, version, err := s.control.Get(ctx, wire.Ref{Kind: kind, Name: in.Name})
			out := &documentReply{Status: http.StatusOK, ETag: etag(version), Body: document}
			if matches(in.IfNoneMatch, version) {
				out.Status = http.StatusNotModified
			}
			return out, err
		})
	register(s, route{id: "get-" + noun + "-standing", method: http.MethodGet, path: item + "/standing", summary: "Read how a " + noun + " stands"},
		func(ctx context.Context, in *nameInput) (*reply[wire.DocumentStanding], error) {
			return answer(s.control.Standing(ctx, wire.Ref{Kind: kind, Name: in.Name}))
		})
	register(s, route{
		id: "put-" + noun, method: http.MethodPut, path: item, summary: "Create or replace a " + noun,
		body: reflect.TypeFor[tenant.Document](), maxBody: wire.MaxDocumentBytes,
	}, func(ctx context.Context, in *putInput) (*changeReply, error) {
		document, err := decodeInTurn(ctx, s, in.RawBody, func(body []byte) (*tenant.Document, error) {
			return decodeDocument(body, wire.Ref{Kind: kind, Name: in.Name})
		})
		if err != nil {
			return nil, err
		}
		return changed(s.control.Put(ctx, document, in.condition()))
	})
	register(s, route{id: "delete-" + noun, method: http.MethodDelete, path: item, summary: "Delete a " + noun},
		func(ctx context.Context, in *deleteInput) (*changeReply, error) {
			return changed(s.delete(ctx, wire.Ref{Kind: kind, Name: in.Name}, in.condition()))
		})
}

// decodeDocument reads the document that is to be stored as ref.
func decodeDocument(body []byte, ref wire.Ref) (*tenant.Document, error) {
	d := new(tenant.Document)
	if problems := tenant.DecodeJSON(body, d); len(problems) > 0 {
		return nil, invalid(problems...)
	}
	name, field := &d.Name, "name"
	switch {
	case ref.Kind == wire.KindTemplate && d.Name != "":
		return nil, invalid(tenant.Problem{Path: "name", Message: `a template is named by "template", or by the URL; remove "name"`})
	case ref.Kind == wire.KindTemplate:
		name, field = &d.Template, "template"
	case d.Template != "":
		return nil, invalid(tenant.Problem{
			Path:    "template",
			Message: `this field makes the document a template; send it to /v1/templates, or write "from" to use one`,
		})
	}
	if *name != "" && *name != ref.Name {
		return nil, invalid(tenant.Problem{
			Path:    field,
			Message: fmt.Sprintf("the body says %q and the URL %q; make them agree, or leave this field out", *name, ref.Name),
		})
	}
	*name = ref.Name
	return d, nil
}

// HostParameter is a host in a route's path.
type HostParameter struct {
	Host string `path:"host"`
}

// Resolve makes the host canonical. A port is dropped only from one that is to be read.
func (h *HostParameter) Resolve(ctx huma.Context) []error {
	if host, _, err := net.SplitHostPort(h.Host); err == nil && ctx.Method() == http.MethodGet {
		h.Host = host
	}
	var err error
	if h.Host, err = tenant.CanonicalHost(h.Host); err != nil {
		return []error{&huma.ErrorDetail{Location: "path.host", Message: err.Error()}}
	}
	return nil
}

type putDomainInput struct {
	Name string `path:"name"`
	HostParameter
	Conditional
	RawBody []byte
}

type deleteDomainInput struct {
	Name string `path:"name"`
	HostParameter
	Conditional
}

func (s *server) domainRoutes() {
	const item = "/v1/tenants/{name}/domains/{host}"
	register(s, route{
		id: "put-domain", method: http.MethodPut, path: item, summary: "Add a domain to a tenant, or replace its certificates and settings",
		body: reflect.TypeFor[wire.DomainCertificates](), maxBody: maxMessageBytes, optionalBody: true,
	}, s.putDomain)
	register(s, route{id: "delete-domain", method: http.MethodDelete, path: item, summary: "Remove a domain from a tenant"},
		func(ctx context.Context, in *deleteDomainInput) (*changeReply, error) {
			return changed(s.control.DeleteDomain(ctx, in.Name, in.Host, in.condition()))
		})
	register(s, route{id: "list-domains", method: http.MethodGet, path: "/v1/tenants/{name}/domains", summary: "List a tenant's domains and certificates"},
		func(ctx context.Context, in *nameInput) (*reply[wire.DomainList], error) {
			return answer(s.control.Domains(ctx, in.Name))
		})
}

func (s *server) putDomain(ctx context.Context, in *putDomainInput) (*changeReply, error) {
	domain, err := decodeInTurn(ctx, s, in.RawBody, decodeDomain)
	if err != nil {
		return nil, err
	}
	domain.Host = in.Host
	return changed(s.control.PutDomain(ctx, in.Name, domain, in.condition()))
}

func decodeDomain(body []byte) (tenant.Domain, error) {
	var own struct {
		wire.DomainCertificates
		// TLS is read as a tenant's is, with the same shorthands.
		TLS json.RawMessage `json:"tls"`
	}
	if len(bytes.TrimSpace(body)) > 0 {
		if err := decodeMessage(body, &own, true); err != nil {
			return tenant.Domain{}, err
		}
	}
	var policy tenant.Document
	if own.TLS != nil && string(own.TLS) != "null" {
		if problems := tenant.DecodeJSON(fmt.Appendf(nil, `{"tls":%s}`, own.TLS), &policy); len(problems) > 0 {
			return tenant.Domain{}, invalid(problems...)
		}
	}
	return tenant.Domain{Cert: own.Cert, Key: own.Key, Certificates: own.Certificates, Managed: own.Managed, TLS: policy.TLS}, nil
}

package wire

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Apply submits a batch. The response has one result for each change.
func (c *Client) Apply(ctx context.Context, request ApplyRequest) (ApplyResponse, error) {
	var response ApplyResponse
	err := c.do(ctx, call{method: http.MethodPost, path: "/v1/apply", body: request}, &response)
	if want := len(request.Put) + len(request.Delete); err == nil && len(response.Results) != want {
		err = fmt.Errorf("the API at %s answered %d changes with %d results", c.base, want, len(response.Results))
	}
	return response, err
}

// Get returns a tenant or a template, with its private keys redacted.
func (c *Client) Get(ctx context.Context, ref Ref) (*tenant.Document, error) {
	return fetch[tenant.Document](ctx, c, call{method: http.MethodGet, path: documentPath(ref)})
}

// Delete removes a tenant or a template.
func (c *Client) Delete(ctx context.Context, ref Ref) (*Change, error) {
	return fetch[Change](ctx, c, call{method: http.MethodDelete, path: documentPath(ref)})
}

// List returns up to limit tenants or templates whose names sort after after.
func (c *Client) List(ctx context.Context, kind Kind, after string, limit int) (*TenantPage, error) {
	query := url.Values{"after": {after}, "limit": {strconv.Itoa(limit)}}
	return fetch[TenantPage](ctx, c, call{method: http.MethodGet, path: collectionPath(kind), query: query})
}

// Wait returns the state of rollouts, once none is rolling or wait has passed.
func (c *Client) Wait(ctx context.Context, ids []string, wait time.Duration) (*WaitResponse, error) {
	return fetch[WaitResponse](ctx, c, call{
		method: http.MethodPost, path: "/v1/rollouts/wait", query: url.Values{"wait": {wait.String()}},
		body: WaitRequest{IDs: ids}, hold: wait,
	})
}

// Rollout returns one rollout as it stands.
func (c *Client) Rollout(ctx context.Context, id string) (*Rollout, error) {
	return fetch[Rollout](ctx, c, call{method: http.MethodGet, path: "/v1/rollouts/" + url.PathEscape(id)})
}

// History returns up to limit of a document's versions, newest first. after is the
// previous page's Next, or empty.
func (c *Client) History(ctx context.Context, ref Ref, after string, limit int) (*History, error) {
	query := url.Values{"after": {after}, "limit": {strconv.Itoa(limit)}}
	return fetch[History](ctx, c, call{method: http.MethodGet, path: documentPath(ref) + "/history", query: query})
}

// Version returns one item of a history, with its Document unless it is a deletion.
func (c *Client) Version(ctx context.Context, ref Ref, version uint64) (Version, error) {
	query := url.Values{"version": {strconv.FormatUint(version, 10)}}
	history, err := fetch[History](ctx, c, call{method: http.MethodGet, path: documentPath(ref) + "/history", query: query})
	if err != nil || len(history.Items) == 0 {
		return Version{}, err
	}
	return history.Items[0], nil
}

// GetVersion returns one version of a document, with its private keys redacted.
func (c *Client) GetVersion(ctx context.Context, ref Ref, version uint64) (*tenant.Document, error) {
	found, err := c.Version(ctx, ref, version)
	if err == nil && found.Document == nil {
		return nil, fmt.Errorf("version %d of %s %q is its deletion; `bulkhead history` lists the others", version, ref.Kind, ref.Name)
	}
	return found.Document, err
}

// Rollback gives a document the content of one of its earlier versions.
func (c *Client) Rollback(ctx context.Context, ref Ref, request RollbackRequest) (*Rollback, error) {
	return fetch[Rollback](ctx, c, call{method: http.MethodPost, path: documentPath(ref) + "/rollback", body: request})
}

// RollbackAll returns every document to what was live at a time. It may take an hour.
func (c *Client) RollbackAll(ctx context.Context, request RollbackAllRequest) (*RollbackAllResponse, error) {
	return fetch[RollbackAllResponse](ctx, c, call{method: http.MethodPost, path: "/v1/rollback", body: request, hold: time.Hour})
}

// Nodes returns up to limit nodes whose names sort after after.
func (c *Client) Nodes(ctx context.Context, after string, limit int) (*NodeList, error) {
	query := url.Values{"after": {after}, "limit": {strconv.Itoa(limit)}}
	return fetch[NodeList](ctx, c, call{method: http.MethodGet, path: "/v1/nodes", query: query})
}

// Forget removes a node that is not running.
func (c *Client) Forget(ctx context.Context, node string) error {
	return c.do(ctx, call{method: http.MethodDelete, path: "/v1/nodes/" + url.PathEscape(node)}, nil)
}

// Domains returns a tenant's domains and the states of their certificates.
func (c *Client) Domains(ctx context.Context, name string) (*DomainList, error) {
	return fetch[DomainList](ctx, c, call{method: http.MethodGet, path: documentPath(Ref{KindTenant, name}) + "/domains"})
}

// Status returns control's counts, rollouts under way and nodes.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return fetch[Status](ctx, c, call{method: http.MethodGet, path: "/v1/status"})
}

// Node describes the node that shares the API's address.
func (c *Client) Node(ctx context.Context) (*Node, error) {
	return fetch[Node](ctx, c, call{method: http.MethodGet, path: "/v1/node"})
}

// Where returns the shard of the tenant that answers for host.
func (c *Client) Where(ctx context.Context, host string) (*Placement, error) {
	return fetch[Placement](ctx, c, call{method: http.MethodGet, path: "/v1/where/" + url.PathEscape(host)})
}

// Errors returns a tenant's recent edge errors, newest first.
func (c *Client) Errors(ctx context.Context, name string) (*ErrorList, error) {
	return fetch[ErrorList](ctx, c, call{method: http.MethodGet, path: documentPath(Ref{KindTenant, name}) + "/errors"})
}

func collectionPath(kind Kind) string { return "/v1/" + string(kind) + "s" }

func documentPath(ref Ref) string { return collectionPath(ref.Kind) + "/" + url.PathEscape(ref.Name) }

package wire

import (
	"context"
	"net/http"
)

// EdgeIDHeader is the field in which origins get a tenant's edge id.
const EdgeIDHeader = "X-Edge-Id"

// EdgeID is GET /v1/tenants/{name}/edge-id.
type EdgeID struct {
	Tenant string `json:"tenant"`
	Header string `json:"header"`
	// ID is that of IDVersion, and Next that of the version after.
	ID        string `json:"id"`
	IDVersion int    `json:"id_version"`
	Next      string `json:"next"`
}

// EdgeID returns what origins know a tenant's requests by.
func (c *Client) EdgeID(ctx context.Context, tenant string) (*EdgeID, error) {
	return fetch[EdgeID](ctx, c, call{method: http.MethodGet, path: documentPath(TenantRef(tenant)) + "/edge-id"})
}

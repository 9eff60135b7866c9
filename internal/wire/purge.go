package wire

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// Limits of one purge.
const (
	// MaxPurgeTargets bounds its paths and tags, each counted once for each domain.
	MaxPurgeTargets = 1000
	// MaxPurgeBytes bounds their text.
	MaxPurgeBytes = 512 << 10
)

// PurgeRequest is the body of POST /v1/tenants/{name}/purge. With no paths and no tags,
// it purges all of the domains, and with no domains either, the tenant.
type PurgeRequest struct {
	Paths   Texts `json:"paths,omitempty" doc:"Each is exact, a prefix that ends in *, or a URL with such a path."`
	Tags    Texts `json:"tags,omitempty" doc:"As the origin gave them in Cache-Tag or Surrogate-Key."`
	Domains Texts `json:"domains,omitempty" doc:"Keeps the purge to these. A URL keeps to its own."`
}

// Texts is a list, for which JSON may give one string.
type Texts []string

// UnmarshalJSON reads either form.
func (t *Texts) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		*t = make(Texts, 1)
		return json.Unmarshal(data, &(*t)[0])
	}
	return json.Unmarshal(data, (*[]string)(t))
}

// Purged answers a PurgeRequest.
type Purged struct {
	Tenant string `json:"tenant"`
	// Confirmed names the nodes that have applied it, Unconfirmed the other running
	// ones, and Down those that will apply it when they return.
	Confirmed   []string `json:"confirmed"`
	Unconfirmed []string `json:"unconfirmed"`
	Down        []string `json:"down"`
}

// Purge is a purge as nodes get it. With no targets, it is of the whole tenant.
type Purge struct {
	Tenant  string        `json:"tenant"`
	Targets []PurgeTarget `json:"targets,omitempty"`
}

// PurgeTarget has a path or a tag.
type PurgeTarget struct {
	// Host is canonical, perhaps a wildcard, or empty for all.
	Host string `json:"host,omitempty"`
	// Path is not normalised. With a final "*" it is a prefix.
	Path string `json:"path,omitempty"`
	Tag  string `json:"tag,omitempty"`
}

// Purge drops cached responses, and waits for up to wait until the running nodes have.
func (c *Client) Purge(ctx context.Context, tenant string, request PurgeRequest, wait time.Duration) (*Purged, error) {
	return fetch[Purged](ctx, c, call{
		method: http.MethodPost, path: "/v1/tenants/" + url.PathEscape(tenant) + "/purge",
		query: url.Values{"wait": {wait.String()}}, body: request, hold: wait,
	})
}

package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// MaxSearchBytes bounds the q of GET /v1/tenants, which may be a whole URL.
const MaxSearchBytes = 8 << 10

// DocumentStanding is GET /v1/tenants/{name}/standing, and the same for a template: how a
// document stands, in an answer whose size does not depend on the document's.
type DocumentStanding struct {
	Ref
	// Version is the stored one, which edits start from. It may be a deletion.
	Version uint64 `json:"version"`
	Deleted bool   `json:"deleted,omitempty"`
	// Serving is the last version to reach every stage, or 0.
	Serving uint64 `json:"serving,omitempty"`
	// Rollout is that of the newest version, which is not the stored one if it has failed.
	Rollout Rollout `json:"rollout"`
	// From is the tenant's template, and File the file that `run` had the document from.
	From string `json:"from,omitempty"`
	File string `json:"file,omitempty"`
	// Quarantined says why the tenant is set aside, where a bad release had none to return to.
	Quarantined string `json:"quarantined,omitempty"`
	// Held is the operator's quarantine.
	Held *HeldTenant `json:"held,omitempty"`
}

// Standing returns how a document stands, also one that has been deleted.
func (c *Client) Standing(ctx context.Context, ref Ref) (*DocumentStanding, error) {
	return fetch[DocumentStanding](ctx, c, call{method: http.MethodGet, path: documentPath(ref) + "/standing"})
}

// Search is List for the documents whose name, or one of whose domains, holds a text.
// The likeliest come first. A page may be short, or empty, and still have a Next.
func (c *Client) Search(ctx context.Context, kind Kind, text, after string, limit int) (*TenantPage, error) {
	query := url.Values{"q": {text}, "after": {after}, "limit": {strconv.Itoa(limit)}}
	return fetch[TenantPage](ctx, c, call{method: http.MethodGet, path: collectionPath(kind), query: query})
}

// Put writes a document if it is still at a version, which is 0 where there is to be
// none yet. Otherwise it fails with status 412.
func (c *Client) Put(ctx context.Context, d *tenant.Document, version uint64) (*Change, error) {
	return fetch[Change](ctx, c, call{method: http.MethodPut, path: documentPath(RefOf(d)), header: ifAt(version), body: d})
}

// RollbackFrom is Rollback on the condition of Put.
func (c *Client) RollbackFrom(ctx context.Context, ref Ref, version uint64, request RollbackRequest) (*Rollback, error) {
	return fetch[Rollback](ctx, c, call{method: http.MethodPost, path: documentPath(ref) + "/rollback", header: ifAt(version), body: request})
}

func ifAt(version uint64) http.Header {
	if version == 0 {
		return http.Header{"If-None-Match": {"*"}}
	}
	return http.Header{"If-Match": {strconv.Quote(strconv.FormatUint(version, 10))}}
}

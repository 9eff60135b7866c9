package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// CensusSample is how many names a CensusGroup has at most.
const CensusSample = 8

// Census sorts tenants by how much of their shards lies on some workers of each of some layers.
// It is GET /v1/tenants/{name}/neighbours, where those workers are that tenant's shards in one
// site, and GET /v1/nodes/{name}/tenants, where they are given.
type Census struct {
	Site string `json:"site,omitempty"`
	// Tenants counts those that it is about: all, but for the one whose neighbours they are.
	Tenants int `json:"tenants"`
	// Counting says that the count goes on, so that asking again gives better figures.
	Counting bool `json:"counting,omitempty"`
	// Each tenant is in one group. All have their whole shard on those workers on every layer, and
	// Some on some layers. Part have a worker there but never a whole shard, and None have none.
	All    CensusGroup   `json:"all"`
	Some   CensusGroup   `json:"some"`
	Part   CensusGroup   `json:"part"`
	None   CensusGroup   `json:"none"`
	Layers []CensusLayer `json:"layers"`
}

// CensusLayer is one node's part of a Census.
type CensusLayer struct {
	Node    string `json:"node"`
	Workers []int  `json:"workers"`
	// Whole have all of their shard on those workers, and Part have some but not all.
	Whole CensusGroup `json:"whole"`
	Part  CensusGroup `json:"part"`
}

// CensusGroup is some tenants.
type CensusGroup struct {
	Count int `json:"count"`
	// Estimated says that Count is scaled up from the tenants that have been counted.
	Estimated bool `json:"estimated,omitempty"`
	// Sample has the first few names.
	Sample []string `json:"sample,omitempty"`
}

// Neighbours returns who shares a tenant's shards in a site, or with "" in the first site.
// Control counts for up to wait before it answers with estimates.
func (c *Client) Neighbours(ctx context.Context, tenant, site string, wait time.Duration) (*Census, error) {
	query := url.Values{"site": {site}, "wait": {wait.String()}}
	return fetch[Census](ctx, c, call{method: http.MethodGet, path: "/v1/tenants/" + url.PathEscape(tenant) + "/neighbours", query: query, hold: wait})
}

// TenantsOn returns whose shards lie on some workers of a node. It waits as Neighbours does.
func (c *Client) TenantsOn(ctx context.Context, node string, workers []int, wait time.Duration) (*Census, error) {
	indices := make([]string, len(workers))
	for i, worker := range workers {
		indices[i] = strconv.Itoa(worker)
	}
	query := url.Values{"workers": {strings.Join(indices, ",")}, "wait": {wait.String()}}
	return fetch[Census](ctx, c, call{method: http.MethodGet, path: "/v1/nodes/" + url.PathEscape(node) + "/tenants", query: query, hold: wait})
}

package wire

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

const (
	// MaxHolds bounds the tenants that the operator holds.
	MaxHolds = 1000
	// MaxReleases bounds the releases that nodes are told of.
	MaxReleases = 1000
	// ReleaseLasts is how long nodes are told of a release. One that comes later could
	// undo a conviction that the operator never saw.
	ReleaseLasts = 10 * time.Minute
	// MaxReason bounds the operator's reason, in bytes.
	MaxReason = 200
)

// MandateSet is all the mandates that are in force.
type MandateSet struct {
	// Tag is opaque, and differs where the items do.
	Tag string `json:"tag"`
	// Latest is the sequence number of the newest.
	Latest uint64   `json:"latest"`
	Items  Mandates `json:"items"`
}

// QuarantineRequest is the optional body of PUT /v1/tenants/{name}/quarantine.
type QuarantineRequest struct {
	Reason string `json:"reason,omitempty"`
}

// Override answers PUT and DELETE of /v1/tenants/{name}/quarantine?wait=DURATION.
type Override struct {
	Tenant      string `json:"tenant"`
	Quarantined bool   `json:"quarantined"`
	Reason      string `json:"reason"`
	// Confirmed names the nodes on which it is in force, Unconfirmed the other running
	// ones, and Down those that will hear of it when they return.
	Confirmed   []string `json:"confirmed"`
	Unconfirmed []string `json:"unconfirmed"`
	Down        []string `json:"down"`
}

// HeldTenant is a tenant that the operator has quarantined.
type HeldTenant struct {
	Tenant string    `json:"tenant"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// Quarantine holds a tenant in a cell, and waits for the running nodes for up to wait.
func (c *Client) Quarantine(ctx context.Context, name, reason string, wait time.Duration) (*Override, error) {
	return c.override(ctx, http.MethodPut, name, QuarantineRequest{Reason: reason}, wait)
}

// Release ends a tenant's quarantine, whatever its cause, and waits as Quarantine does.
func (c *Client) Release(ctx context.Context, name string, wait time.Duration) (*Override, error) {
	return c.override(ctx, http.MethodDelete, name, nil, wait)
}

func (c *Client) override(ctx context.Context, method, name string, body any, wait time.Duration) (*Override, error) {
	return fetch[Override](ctx, c, call{
		method: method, path: documentPath(TenantRef(name)) + "/quarantine", query: url.Values{"wait": {wait.String()}}, body: body, hold: wait,
	})
}

package wire

import "github.com/bulkhead/bulkhead/internal/tenant"

// FeedFormat is the version of Feed that this release writes and reads.
const FeedFormat = 1

// Feed is a page of the change log: GET /v1/feed?after=SEQ&log=ID&wait=DURATION.
// With nothing after SEQ, control holds the request for up to wait, or until
// Settled changes.
type Feed struct {
	Format int `json:"format"`
	// Log names the history that this page's sequence numbers belong to. It is
	// opaque, may differ from page to page, and is sent back with the next SEQ.
	Log string `json:"log"`
	// Replay says that the position asked for is not in control's history, and that
	// this page is the start of the log.
	Replay  bool    `json:"replay,omitempty"`
	Entries []Entry `json:"entries"`
	// Head is the newest sequence number in the log.
	Head uint64 `json:"head"`
	// Settled is false while `run` is still on its first pass over its files.
	Settled bool `json:"settled"`
}

// Entry is the current state of one tenant. Entries are in order of Seq, and a
// tenant appears once at most in a page.
type Entry struct {
	Seq     uint64 `json:"seq"`
	Name    string `json:"name"`
	Version uint64 `json:"version"`
	// Tenant has its template applied and its keys in the clear. It is nil for
	// a tenant that was deleted.
	Tenant *tenant.Document `json:"tenant,omitempty"`
	// Managed holds the managed certificates, by canonical host.
	Managed map[string]tenant.KeyPair `json:"managed,omitempty"`
}

// Report is a node's progress: PUT /v1/nodes/{name}/report. Every entry up to
// Applied is serving, but for those in Failures.
type Report struct {
	Log      string    `json:"log"`
	Applied  uint64    `json:"applied"`
	Failures []Failure `json:"failures,omitempty"`
}

// Failure is an entry that a node refused. The tenant's earlier image serves on.
type Failure struct {
	Seq    uint64 `json:"seq"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

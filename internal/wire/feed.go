package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// FeedFormat is the version of Feed that this release writes. It reads that and
// every earlier one. Format 1 is format 2 with only Seq, Name, Version, Tenant and
// Managed in its entries, and no Next.
const FeedFormat = 2

// MaxLookups bounds the names and hosts of one Lookup.
const MaxLookups = 512

// FeedRequest is the query of GET /v1/feed. With nothing new after After, control
// holds the request for up to Wait, or until Settled changes.
type FeedRequest struct {
	Node  string
	Stage int
	// Log and After are the Log and Next of the last page, and zero to begin.
	Log   string
	After uint64
	Wait  time.Duration
	// Brief allows entries that are Brief.
	Brief bool
	// Mandates is the Tag of those that the node has, or any other text. Without it, none are sent.
	Mandates string
	// Standby, on a standby node, asks for the log of that delay in place of the stage's.
	Standby time.Duration
}

// Feed is a page of the change log as one stage sees it. A page with no entries
// can still move the position, and a node reports every position that it reaches.
type Feed struct {
	Format int `json:"format"`
	// Log names the history that this page's sequence numbers belong to. It is
	// opaque, may differ from page to page, and is sent back with the next position.
	Log string `json:"log"`
	// Replay says that the position asked for is not in control's history, and that
	// this page is the start of the log.
	Replay  bool    `json:"replay,omitempty"`
	Entries []Entry `json:"entries"`
	// Templates holds the templates that the entries name.
	Templates map[string]json.RawMessage `json:"templates,omitempty"`
	// Next is the position after this page. The node has caught up when it is Head.
	Next uint64 `json:"next"`
	Head uint64 `json:"head"`
	// Settled is false while `run` is still on its first pass over its files.
	Settled bool `json:"settled"`
	// Bake and Soak are control's settings, in nanoseconds, by which the node times its gates.
	Bake time.Duration `json:"bake,omitempty"`
	Soak time.Duration `json:"soak,omitempty"`
	// Seed is the fleet's secret, from which each tenant's edge id and secret are derived.
	Seed []byte `json:"seed,omitempty"`
	// Orders are those that the node is to carry out now. Every page repeats them,
	// until the node has reported their results.
	Orders []Order `json:"orders,omitempty"`
	// Mandates replace those that the node has. They are left out while they are the same.
	Mandates *MandateSet `json:"mandates,omitempty"`
	// Standby is the request's. A control of an earlier release leaves it out, and delays nothing.
	Standby time.Duration `json:"standby,omitempty"`
}

// Entry says what one tenant is to be on the node. Entries are in order of Seq. A
// tenant may come more than once, and taking an entry again does no harm.
type Entry struct {
	Seq     uint64 `json:"seq"`
	Name    string `json:"name"`
	Version uint64 `json:"version"`
	// Life tells apart the tenants that have had one name: it is the version that last
	// deleted one before this, or zero. A brief entry leaves it out.
	Life uint64 `json:"life,omitempty"`
	// Lineage says whose tunnels the tenant has. Unlike Life, it is the same again when a
	// deletion is undone. A brief entry leaves it out.
	Lineage uint64 `json:"lineage,omitempty"`
	// Release names one version of the tenant under one version of its template.
	// It is opaque. One release can come with different managed certificates.
	Release string `json:"release,omitempty"`
	// Prepare says to translate, taste and keep the release, but not to serve it.
	// Without it, the release is to be served: from what was prepared, or else
	// after the same steps.
	Prepare bool `json:"prepare,omitempty"`
	// Brief says that the node should have this release, prepared or serving, so
	// Tenant, Template and Managed are left out. A node that lacks it looks it up.
	// A deletion is never brief.
	Brief bool `json:"brief,omitempty"`

	// Tenant is the document as it is stored, with its keys in the clear. It is
	// empty for a deletion. Read it with Feed.Documents.
	Tenant json.RawMessage `json:"tenant,omitempty"`
	// Template is a key of Feed.Templates.
	Template string `json:"template,omitempty"`
	// Managed holds, by canonical host, the pairs to serve in place of any that the document gives.
	Managed map[string]tenant.KeyPair `json:"managed,omitempty"`
	// Restricted says that a tenant's token has written the tenant, so its origins
	// are held to public addresses and to the ranges that its limits grant.
	Restricted bool `json:"restricted,omitempty"`
	// Yields lists the release's hosts that another tenant has claimed since. The
	// release serves one only while no other tenant on the node has it.
	Yields []string `json:"yields,omitempty"`
	// Withheld lists, sorted, the release's hosts that its tenant has yet to prove. They are
	// not to be served, and are among Yields for a node that is older than this field.
	Withheld []string `json:"withheld,omitempty"`
	// Awaiting lists, sorted, the hosts whose first certificate control has yet to get. A node
	// that has a valid one for such a host keeps it meanwhile.
	Awaiting []string `json:"awaiting,omitempty"`
	// Rolling says that the release has yet to reach every stage.
	Rolling bool `json:"rolling,omitempty"`
	// Good says that the release is the tenant's last known good one.
	Good bool `json:"good,omitempty"`
	// Quarantined is why the release is to be stored but never loaded.
	Quarantined string `json:"quarantined,omitempty"`
}

// Deletes reports whether the entry removes its tenant.
func (e *Entry) Deletes() bool { return !e.Brief && len(e.Tenant) == 0 }

// Documents reads the tenants of one page, and decodes each template once. It is safe
// for concurrent use.
type Documents map[string]func() (*tenant.Document, error)

// Documents returns the reader of the page's entries.
func (f *Feed) Documents() Documents {
	templates := Documents{}
	for key, body := range f.Templates {
		templates[key] = sync.OnceValues(func() (*tenant.Document, error) { return ReadDocument(body) })
	}
	return templates
}

// Of returns an entry's tenant with its template applied. It refuses a field that
// this release does not know, since serving without it could be unsafe.
func (d Documents) Of(e *Entry) (*tenant.Document, error) {
	document, err := ReadDocument(e.Tenant)
	if err != nil || e.Template == "" {
		return document, err
	}
	read := d[e.Template]
	if read == nil {
		return nil, fmt.Errorf("control did not send its template %s", document.From)
	}
	template, err := read()
	if err != nil {
		return nil, fmt.Errorf("template %s: %w", document.From, err)
	}
	return document.Inherit(template), nil
}

// ReadDocument decodes a document that some release of control has stored.
func ReadDocument(body []byte) (*tenant.Document, error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	document := new(tenant.Document)
	if err := decoder.Decode(document); err != nil {
		return nil, fmt.Errorf("the document uses a feature that is newer than this release (%w); upgrade first", err)
	}
	return document, nil
}

// Lookup asks for tenants out of turn: POST /v1/feed/lookup. The answer is a Feed
// whose entries are whole, are not for preparing, and have no Seq; its Head says
// when they were read. A name or host that the stage is not to serve has no entry.
type Lookup struct {
	Stage int      `json:"stage"`
	Names []string `json:"names,omitempty"`
	// Hosts are canonical. The answer has the tenants of each host and of the
	// wildcard that covers it.
	Hosts []string `json:"hosts,omitempty"`
	// Recent asks for up to that many of the tenants that the fleet has served
	// most lately, latest first, after skipping Skip of them.
	Recent int `json:"recent,omitempty"`
	Skip   int `json:"skip,omitempty"`
	// Standby is as in FeedRequest.
	Standby time.Duration `json:"standby,omitempty"`
}

// LookupResult answers a Lookup.
type LookupResult struct {
	Feed
	// Coming lists the hosts asked for whose tenants have yet to reach the stage.
	// Control has put those ahead of any bulk change, and they come by the feed.
	Coming []string `json:"coming,omitempty"`
}

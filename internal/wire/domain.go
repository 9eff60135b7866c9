package wire

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// The types of event about a domain's ownership, and the end of its certificate.
const (
	DomainPending       = "domain.pending"
	DomainProved        = "domain.proved"
	CertificateExpiring = "certificate.expiring"
	CertificateRanOut   = "certificate.expired"
)

// DomainCertificates is the optional body of PUT /v1/tenants/{name}/domains/{host}.
// Without a certificate, the domain gets a managed one. Without TLS, it keeps the policy
// that it has, and without Managed likewise.
type DomainCertificates struct {
	Cert         string            `json:"cert,omitempty"`
	Key          string            `json:"key,omitempty"`
	Certificates []tenant.KeyPair  `json:"certificates,omitempty"`
	Managed      *bool             `json:"managed,omitempty"`
	TLS          *tenant.TLSPolicy `json:"tls,omitempty"`
}

// Domain is GET /v1/domains/{host}.
type Domain struct {
	// Host is the canonical host as the tenant lists it, perhaps a wildcard.
	Host        string      `json:"host"`
	Tenant      string      `json:"tenant"`
	Certificate Certificate `json:"certificate"`
	// Records are for the domain's owner to create.
	Records []DNSRecord `json:"dns_records,omitempty"`
}

// RecordPurpose says what a DNS record is for.
type RecordPurpose string

// The purposes of a record.
const (
	// ForOwnership proves that the domain is the tenant's.
	ForOwnership RecordPurpose = "ownership"
	// ForTraffic points the domain at the edge.
	ForTraffic RecordPurpose = "traffic"
	// ForChallenge lets control answer DNS-01 challenges: for a wildcard, or before the domain points at the edge.
	ForChallenge RecordPurpose = "acme_challenge"
)

// DNSRecord is a record for a domain's zone. Names have no final dot.
type DNSRecord struct {
	Purpose RecordPurpose `json:"purpose"`
	Type    string        `json:"type"`
	Name    string        `json:"name"`
	Value   string        `json:"value"`
	// Optional marks a record that the domain may well do without.
	Optional bool `json:"optional,omitempty"`
	// Expires is when an ownership token gives way to a new one.
	Expires time.Time `json:"expires,omitzero"`
}

// String returns the record as a line of a zone file.
func (r DNSRecord) String() string {
	switch r.Type {
	case "TXT":
		r.Value = strconv.Quote(r.Value)
	case "CNAME":
		r.Value += "."
	}
	return r.Name + ". " + r.Type + " " + r.Value
}

// DomainList is GET /v1/tenants/{name}/domains: all of them, in the tenant's order.
// It is also a page of GET /v1/domains, in order of host.
type DomainList struct {
	Items []Domain `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// DomainFilter is the query of GET /v1/domains. Its zero value lets all through.
type DomainFilter struct {
	State  CertificateState
	Tenant string
	// Trouble keeps the domains that someone has to act on.
	Trouble bool
}

// CertificateState says whether a domain can serve HTTPS.
type CertificateState string

// The states of a domain's certificate.
const (
	CertificateValid   CertificateState = "valid"
	CertificateExpired CertificateState = "expired"
	// CertificateNone has none, and none is to be ordered.
	CertificateNone CertificateState = "none"
	// CertificatePending is a domain that is not served, since its tenant has yet to prove it.
	CertificatePending CertificateState = "pending"
	// CertificateWaiting has none, and none is ordered until the domain points at the edge.
	CertificateWaiting CertificateState = "waiting"
	CertificateIssuing CertificateState = "issuing"
	// CertificateFailed has none, and the last order failed. Another follows.
	CertificateFailed CertificateState = "failed"
)

// CertificateStates lists them all.
func CertificateStates() []CertificateState {
	return []CertificateState{
		CertificateValid, CertificateIssuing, CertificateWaiting, CertificatePending, CertificateFailed, CertificateExpired, CertificateNone,
	}
}

// The sources of a certificate.
const (
	SourceTenant  = "tenant"
	SourceLocalCA = "local_ca"
	SourceACME    = "acme"
)

// Certificate describes the certificate that a domain serves; of several, the first to expire.
type Certificate struct {
	State CertificateState `json:"state"`
	// Source is empty where there is no certificate.
	Source  string    `json:"source,omitempty"`
	Issuer  string    `json:"issuer,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// LastError is what stands in the way of the domain's proof, or of its next certificate.
	LastError string `json:"last_error,omitempty"`
	// NextAttempt is when control next looks for the proof, or sets about the next certificate.
	NextAttempt time.Time `json:"next_attempt,omitzero"`
	// Note says why the certificate is not the one that might be expected, or why none is ordered.
	Note string `json:"note,omitempty"`
}

// CheckNote is the Note of a domain that control has not seen to point at the edge.
const CheckNote = "control orders only for a domain that it sees pointing at the edge; where the CA sees otherwise, " +
	"start control with --resolver, --acme-http-port and --acme-tls-port to match, or with --acme-precheck off"

// DomainStatus is how the domains of all tenants stand.
type DomainStatus struct {
	States map[CertificateState]int `json:"states"`
	// InTrouble counts the domains that someone has to act on, and Troubled holds the first 20.
	InTrouble int      `json:"in_trouble"`
	Troubled  []Domain `json:"troubled,omitempty"`
}

// RenewRequest is the body of POST /v1/certificates/renew. It picks the ACME certificates
// that meet all of its fields, and needs one of them.
type RenewRequest struct {
	All    bool     `json:"all,omitempty"`
	Tenant string   `json:"tenant,omitempty"`
	Hosts  []string `json:"hosts,omitempty"`
	// Issuer is "primary", "fallback", or part of a directory's URL.
	Issuer string `json:"issuer,omitempty"`
	// Over is the least time over which the renewals are spread.
	Over tenant.Duration `json:"over,omitempty"`
}

// Renewal answers a RenewRequest.
type Renewal struct {
	// Renewing counts the certificates that were chosen, and Last is when the last of them is due.
	Renewing int       `json:"renewing"`
	Last     time.Time `json:"last,omitzero"`
}

// Domain describes the domain that serves a host. name chooses among the tenants that list it, and may be empty.
func (c *Client) Domain(ctx context.Context, host, name string) (*Domain, error) {
	return fetch[Domain](ctx, c, domainCall(http.MethodGet, host, "", name))
}

// RetryDomain has control look for a domain's proof, or order its certificate, now.
func (c *Client) RetryDomain(ctx context.Context, host, name string) (*Domain, error) {
	return fetch[Domain](ctx, c, domainCall(http.MethodPost, host, "/retry", name))
}

// ApproveDomain lets a pending domain serve with no proof.
func (c *Client) ApproveDomain(ctx context.Context, host, name string) (*Domain, error) {
	return fetch[Domain](ctx, c, domainCall(http.MethodPost, host, "/approve", name))
}

func domainCall(method, host, action, name string) call {
	return call{method: method, path: "/v1/domains/" + url.PathEscape(host) + action, query: url.Values{"tenant": {name}}}
}

// ListDomains returns up to limit domains. after is the previous page's Next, or empty.
func (c *Client) ListDomains(ctx context.Context, filter DomainFilter, after string, limit int) (*DomainList, error) {
	query := url.Values{
		"state": {string(filter.State)}, "tenant": {filter.Tenant}, "trouble": {strconv.FormatBool(filter.Trouble)},
		"after": {after}, "limit": {strconv.Itoa(limit)},
	}
	return fetch[DomainList](ctx, c, call{method: http.MethodGet, path: "/v1/domains", query: query})
}

// Renew makes ACME certificates due at once.
func (c *Client) Renew(ctx context.Context, request RenewRequest) (*Renewal, error) {
	return fetch[Renewal](ctx, c, call{method: http.MethodPost, path: "/v1/certificates/renew", body: request, hold: MaxWait})
}

// Package tenant is the tenant file: its types, and the parser that reads them
// from YAML or JSON with a position for every value.
//
// A Document that left the parser is self-contained: file references have been
// replaced by the text of the files, so no server ever opens a path that a user
// named. Its JSON form is what the API takes and what control stores.
package tenant

import "time"

// Document is one tenant or, where Template is set, one template. Zero values
// mean "not set": defaults are applied by translation, never stored.
type Document struct {
	Name         string                 `json:"name,omitempty"`
	Template     string                 `json:"template,omitempty"`
	From         string                 `json:"from,omitempty"`
	Domains      []Domain               `json:"domains,omitempty"`
	Origins      []Origin               `json:"origins,omitempty"`
	OriginGroups map[string]OriginGroup `json:"origin_groups,omitempty"`
	Routes       []Route                `json:"routes,omitempty"`
}

// Domain is a host that the tenant answers for. With no certificate of its own
// it gets a managed one.
type Domain struct {
	Host string `json:"host"`
	// Cert and Key are PEM text.
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
	// Certificates holds further pairs, such as an RSA one beside an ECDSA one.
	Certificates []KeyPair `json:"certificates,omitempty"`
}

// KeyPair is a certificate chain, in any order, and its private key, as PEM text.
type KeyPair struct {
	Cert string `json:"cert"`
	Key  string `json:"key,omitempty"`
}

// OriginGroup is a set of origins that can answer the same requests.
type OriginGroup struct {
	Origins        []Origin `json:"origins"`
	Probe          *Probe   `json:"probe,omitempty"`
	LatencyBand    Duration `json:"latency_band,omitempty"`
	Affinity       bool     `json:"affinity,omitempty"`
	Timeout        Duration `json:"timeout,omitempty"`
	ConnectTimeout Duration `json:"connect_timeout,omitempty"`
	IdleTimeout    Duration `json:"idle_timeout,omitempty"`
	Retries        *int     `json:"retries,omitempty"`
}

// Origin is one server behind the edge.
type Origin struct {
	URL        string `json:"url"`
	Priority   int    `json:"priority,omitempty"`
	Weight     int    `json:"weight,omitempty"`
	Enabled    *bool  `json:"enabled,omitempty"`
	HostHeader string `json:"host_header,omitempty"`
	SNI        string `json:"sni,omitempty"`
	// CA, ClientCert and ClientKey are PEM text.
	CA         string `json:"ca,omitempty"`
	ClientCert string `json:"client_cert,omitempty"`
	ClientKey  string `json:"client_key,omitempty"`
}

// Probe is a group's active health check.
type Probe struct {
	Path     string   `json:"path,omitempty"`
	Method   string   `json:"method,omitempty"`
	Interval Duration `json:"interval,omitempty"`
	Samples  int      `json:"samples,omitempty"`
	Required int      `json:"required,omitempty"`
}

// Route says what happens to the requests that match it.
type Route struct {
	Name          string   `json:"name,omitempty"`
	Paths         []string `json:"paths,omitempty"`
	Domains       []string `json:"domains,omitempty"`
	Protocols     []string `json:"protocols,omitempty"`
	OriginGroup   string   `json:"origin_group,omitempty"`
	OriginPath    string   `json:"origin_path,omitempty"`
	MaxBody       Size     `json:"max_body,omitempty"`
	HTTPSRedirect bool     `json:"https_redirect,omitempty"`
	Respond       *Respond `json:"respond,omitempty"`
}

// Respond is an answer that the edge gives by itself.
type Respond struct {
	Status  int               `json:"status,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
}

// Duration is written as Go writes one: 30s, 1m30s.
type Duration time.Duration

// Size is a number of bytes, written as 10MiB or 1048576.
type Size int64

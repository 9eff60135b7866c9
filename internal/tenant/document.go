// Package tenant is the tenant file: its types, and the parser that reads them
// from YAML or JSON with a position for every value.
//
// A Document that left the parser is self-contained: file references have been
// replaced by the text of the files, so no server ever opens a path that a user
// named. Its JSON form is what the API takes and what control stores.
//
// The parser checks shape; package translate checks meaning. Parser, schema and
// YAML writer all follow the struct tags of Document and its parts, which fields.go explains.
package tenant

// DefaultGroup is the name of the origin group that Document.Origins stands for.
const DefaultGroup = "default"

// Document is one tenant or, where Template is set, one template. Zero values
// mean "not set": defaults are applied by translation, never stored. An empty
// list that is not nil is set, and keeps a template's list out.
//
// Copies of a Document share the parts in which they do not differ, so replace
// a list or map instead of writing into it.
type Document struct {
	Name         string                 `json:"name,omitempty" doc:"The tenant's name: 1 to 63 of a-z, 0-9, dot, underscore and hyphen. Default: the file's name."`
	Template     string                 `json:"template,omitempty" doc:"Makes this document a template with this name. A template has no name, from or domains."`
	From         string                 `json:"from,omitempty" doc:"The template that supplies each top-level field which the tenant does not set."`
	Domains      []Domain               `json:"domains,omitempty" noun:"a domain" doc:"The hosts that the tenant answers for."`
	Origins      []Origin               `json:"origins,omitzero" noun:"an origin" doc:"Short for an origin group named default, and a route that sends /* to it."`
	OriginGroups map[string]OriginGroup `json:"origin_groups,omitzero" noun:"an origin group" doc:"Sets of origins, by name."`
	Routes       []Route                `json:"routes,omitzero" noun:"a route" doc:"What happens to requests. The most specific path wins; order does not matter."`
	RuleSets     map[string][]Rule      `json:"rule_sets,omitzero" noun:"a rule" doc:"Lists of rules, by name, for routes to use."`
	Actions      map[string]EdgeAction  `json:"actions,omitzero" aka:"edge_actions,scripts,functions" noun:"an edge action" doc:"Scripts, by name, for rules to run."`
	KV           map[string]Value       `json:"kv,omitzero" aka:"key_values,key_value,data" noun:"a value of kv" doc:"Text, by name, for scripts to read."`
	Secrets      map[string]Secret      `json:"secrets,omitzero" noun:"a secret" doc:"Text, by name, that scripts can read and the API never shows."`
	WAF          *WAF                   `json:"waf,omitempty" aka:"firewall" noun:"a firewall policy" doc:"The firewall policy of every route."`
	AddressSets  map[string]AddressSet  `json:"address_sets,omitzero" aka:"ip_sets,ip_lists" noun:"an address set" doc:"Lists of addresses and ranges, by name, for conditions to use."`
	Egress       *Egress                `json:"egress,omitempty" noun:"egress settings" doc:"Where origins may and may not be, and the id that they get."`
	ErrorPages   []ErrorPage            `json:"error_pages,omitzero" noun:"an error page" doc:"What clients see in place of the edge's own error messages."`
	SigningKeys  []SigningKey           `json:"signing_keys,omitzero" noun:"a signing key" doc:"The keys of signed URLs. The first signs, and any verifies."`
	TLS          *TLSPolicy             `json:"tls,omitempty" noun:"a TLS policy" doc:"The TLS policy of each domain that has none of its own."`
	Critical     *bool                  `json:"critical,omitempty" doc:"Has the standby fleet serve the tenant too. A tenant's token cannot change it."`
	Limits       *Limits                `json:"limits,omitempty" noun:"limits" doc:"What the operator allows the tenant. A tenant's token cannot change them."`
	Fault        string                 `json:"fault,omitempty" oneof:"crash_on_load,hang_on_load,crash_on_release,crash_later" doc:"A fault to inject, for drills. Only a node with --allow-faults takes it."`
}

// Limits are the operator's to set.
type Limits struct {
	Egress            []string `json:"egress,omitzero" doc:"The private address ranges that origins may be in, once a tenant's token has written the tenant."`
	EgressAllow       []string `json:"egress_allow,omitzero" doc:"The only names and ranges that origins may have, whatever the tenant's own lists say."`
	EgressDeny        []string `json:"egress_deny,omitzero" doc:"Names and ranges that origins may not have, whatever the tenant's own lists say."`
	RequestsPerSecond int      `json:"requests_per_second,omitempty" range:"1,100000000" doc:"The most requests a second on each node. The rest get 429. Default: no limit."`
	Connections       int      `json:"connections,omitempty" range:"1,100000000" doc:"The most client connections open at once on each node. Default: no limit."`
	Memory            Size     `json:"memory,omitempty" doc:"The most memory that the tenant's work may hold on each node, such as 256MiB. Default: no limit of its own."`
	Cache             Size     `json:"cache,omitempty" doc:"The tenant's share of each node's cache, such as 10GiB. Default: the node's --cache-share."`
}

// Domain is a host that the tenant answers for. With no certificate of its own
// it gets a managed one. A host may be listed again with another certificate.
type Domain struct {
	Host string `json:"host" short:"true" doc:"A host name, a wildcard such as *.example.com, or an IP address."`
	// Cert and Key are PEM text.
	Cert string `json:"cert,omitempty" pem:"public" doc:"The certificate chain, in any order: PEM text or a file name. It may hold the key too."`
	Key  string `json:"key,omitempty" pem:"secret" doc:"The private key: PEM text or a file name."`
	// Certificates holds further pairs, such as an RSA one beside an ECDSA one.
	Certificates []KeyPair  `json:"certificates,omitempty" noun:"a certificate" doc:"Several certificates for this host, such as an RSA one beside an ECDSA one."`
	Managed      *bool      `json:"managed,omitempty" doc:"When ACME replaces the certificate given here: true at once, false never. Default: when it nears its end."`
	TLS          *TLSPolicy `json:"tls,omitempty" noun:"a TLS policy" doc:"The TLS policy of this domain, in place of the tenant's."`
}

// KeyPair is a certificate chain, in any order, and its private key, as PEM text.
type KeyPair struct {
	Cert string `json:"cert" short:"true" pem:"public" doc:"The certificate chain, in any order: PEM text or a file name. It may hold the key too."`
	Key  string `json:"key,omitempty" pem:"secret" doc:"The private key: PEM text or a file name."`
}

// OriginGroup is a set of origins that can answer the same requests.
type OriginGroup struct {
	Origins        []Origin `json:"origins" doc:"The servers of this group."`
	Probe          *Probe   `json:"probe,omitempty" noun:"a probe" doc:"The active health check. Default: none."`
	LatencyBand    Duration `json:"latency_band,omitempty" range:"0s,1m" doc:"How much slower than the fastest an origin may be and still get requests. Default: 0s."`
	Affinity       bool     `json:"affinity,omitempty" doc:"Keeps a client on one origin, with a cookie."`
	Timeout        Duration `json:"timeout,omitempty" range:"1ms,24h" doc:"The longest wait for the response head. Default: 60s."`
	ConnectTimeout Duration `json:"connect_timeout,omitempty" range:"1ms,24h" doc:"The longest wait for a connection to an origin. Default: 5s."`
	IdleTimeout    Duration `json:"idle_timeout,omitempty" range:"1ms,720h" doc:"The longest stall in a body. Default: 60s, or 1h for WebSocket, event streams and gRPC."`
	Retries        *int     `json:"retries,omitempty" range:"0,10" doc:"Further attempts at a request that is safe to send again. Default: 2."`
}

// Origin is one server behind the edge.
type Origin struct {
	URL        string `json:"url" short:"true" doc:"http://, https:// or h2c://, then a host and perhaps a port; or tunnel://NAME."`
	Priority   int    `json:"priority,omitempty" range:"1,5" doc:"Healthy origins with the lowest number get all requests. Default: 1."`
	Weight     int    `json:"weight,omitempty" range:"1,1000" doc:"The origin's share among those of its priority. Default: 50."`
	Enabled    *bool  `json:"enabled,omitempty" doc:"Set to false to take the origin out of service."`
	Zone       string `json:"zone,omitempty" doc:"Where the origin is. Nodes with this --zone prefer it to others of its priority."`
	HostHeader string `json:"host_header,omitempty" doc:"The Host that the origin receives. Default: the client's."`
	SNI        string `json:"sni,omitempty" doc:"The name that is sent and verified in TLS. Default: host_header's name, else the URL's."`
	// CA, ClientCert and ClientKey are PEM text.
	CA         string `json:"ca,omitempty" pem:"public" doc:"The certificates to trust in place of the system's: PEM text or a file name."`
	ClientCert string `json:"client_cert,omitempty" pem:"public" doc:"The certificate chain that the edge shows to the origin: PEM text or a file name."`
	ClientKey  string `json:"client_key,omitempty" pem:"secret" doc:"The private key of client_cert: PEM text or a file name."`
}

// Probe is a group's active health check.
type Probe struct {
	Path     string   `json:"path,omitempty" doc:"The path to ask for, perhaps with a query. Default: /."`
	Method   string   `json:"method,omitempty" oneof:"HEAD,GET" doc:"The request method. Default: HEAD."`
	Interval Duration `json:"interval,omitempty" range:"100ms,24h" doc:"The time between probes. Default: 30s."`
	Samples  int      `json:"samples,omitempty" range:"1,32" doc:"How many of the latest probes count. Default: 4."`
	Required int      `json:"required,omitempty" range:"1,32" doc:"How many of those must pass. Default: 3, or samples if that is fewer."`
}

// Route says what happens to the requests that match it.
type Route struct {
	Name          string       `json:"name,omitempty" doc:"The route's name in logs. Default: its first path."`
	Paths         []string     `json:"paths,omitzero" doc:"Exact paths such as /ping, or prefixes such as /api/*. Default: /*."`
	Domains       []string     `json:"domains,omitzero" doc:"Which of the tenant's domains the route serves. Default: all."`
	Protocols     []string     `json:"protocols,omitzero" oneof:"http,https" doc:"Which protocols the route serves. Default: both."`
	OriginGroup   string       `json:"origin_group,omitempty" doc:"The group that answers. Default: the one named default, or the only one."`
	OriginPath    string       `json:"origin_path,omitempty" doc:"Replaces the fixed part of the path: on /api/*, /v2 turns /api/x into /v2/x."`
	MaxBody       Size         `json:"max_body,omitempty" doc:"The largest request body, such as 100MiB. Default: no limit."`
	HTTPSRedirect bool         `json:"https_redirect,omitempty" doc:"Redirects plain HTTP requests to HTTPS."`
	WAF           *WAF         `json:"waf,omitempty" aka:"firewall" doc:"false, or the fields of the tenant's firewall policy that differ on this route."`
	RuleSets      []string     `json:"rule_sets,omitzero" doc:"The rule sets that apply, in order."`
	Cache         *Cache       `json:"cache,omitempty" noun:"cache settings" doc:"Caches responses: true, or settings."`
	Compress      *Compression `json:"compress,omitempty" noun:"compression settings" doc:"Compresses responses: true, or settings."`
	SignedURLs    *Signing     `json:"signed_urls,omitempty" noun:"signed URL settings" doc:"Serves only URLs that one of signing_keys has signed: true, or settings."`
	Respond       *Respond     `json:"respond,omitempty" noun:"a response" doc:"An answer that the edge gives by itself, with no origin."`
	Fault         string       `json:"fault,omitempty" oneof:"crash,hang,spin,leak,crash_after_io,hang_after_io,crash_in_child,spin_in_child,leak_unaccounted,panic_in_waf" doc:"A fault to inject on each request, for drills. Only a node with --allow-faults takes it."`
}

// Respond is an answer that the edge gives by itself.
type Respond struct {
	Status  int               `json:"status,omitempty" range:"200,599" doc:"The status code. Default: 200."`
	Headers map[string]string `json:"headers,omitempty" doc:"Response headers. Content-Type defaults to text/plain; charset=utf-8."`
	Body    string            `json:"body,omitempty" doc:"The response body."`
}

// ID returns the document's name, and whether that is a template's.
func (d *Document) ID() (name string, template bool) {
	if d.Template != "" {
		return d.Template, true
	}
	return d.Name, false
}

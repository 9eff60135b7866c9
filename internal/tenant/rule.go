package tenant

// Rule does something to the requests that meet its conditions.
type Rule struct {
	Name string      `json:"name,omitempty" doc:"The rule's name in logs and in explain. Default: its number in the set, from 1."`
	When []Condition `json:"when,omitzero" aka:"if,conditions,match" noun:"a condition" doc:"The conditions, all of which must hold. Default: always."`
	Then []Action    `json:"then,omitzero" aka:"do,actions,action" noun:"an action" doc:"What is done to a request that meets the conditions."`
	Stop bool        `json:"stop,omitempty" aka:"last,break" doc:"Once this rule has matched, skips all later rules, in later sets too."`
}

// Action is something that a rule does. It usually has one field set.
type Action struct {
	Redirect       *Redirect     `json:"redirect,omitempty" aka:"url_redirect" noun:"a redirect" doc:"Answers with a redirect, and skips later rules: a URL, or its parts."`
	Rewrite        *Rewrite      `json:"rewrite,omitempty" aka:"url_rewrite" noun:"a rewrite" doc:"Changes the path or the query that the origin gets: a path, or settings."`
	RequestHeader  *HeaderChange `json:"request_header,omitempty" noun:"a header change" doc:"Changes a header that the origin gets."`
	ResponseHeader *HeaderChange `json:"response_header,omitempty" doc:"Changes a header that the client gets."`
	OriginGroup    *GroupChoice  `json:"origin_group,omitempty" aka:"origin,route" noun:"a choice of origin group" doc:"Sends the request to this group, in place of the route's."`
	Cache          *Cache        `json:"cache,omitempty" noun:"cache settings" doc:"Replaces the route's cache settings. false bypasses the cache."`
	Compress       *Compression  `json:"compress,omitempty" noun:"compression settings" doc:"Replaces the route's compression settings."`
	SignedURLs     *Signing      `json:"signed_urls,omitempty" aka:"url_signing" noun:"signed URL settings" doc:"Replaces the route's signed URL settings."`
	Respond        *Respond      `json:"respond,omitempty" aka:"return,block,deny" noun:"a response" doc:"Answers with no origin, and skips later rules."`
	Action         string        `json:"action,omitempty" aka:"edge_action,script,run,invoke" doc:"Runs the script that has this name under the top-level actions."`
}

// Redirect is where a client is sent. A part that is not set is the request's own.
type Redirect struct {
	Status   int     `json:"status,omitempty" aka:"code,type" doc:"301, 302, 303, 307 or 308. Default: 302."`
	URL      string  `json:"url,omitempty" short:"true" aka:"to,location" doc:"Several parts at once, as in https://example.com/new or /new?a=1."`
	Protocol string  `json:"protocol,omitempty" aka:"scheme" oneof:"http,https,match" doc:"The scheme. Default: match, which is the request's."`
	Host     string  `json:"host,omitempty" doc:"The host, perhaps with a port and variables. Default: the request's."`
	Path     string  `json:"path,omitempty" doc:"The path, from its slash, perhaps with variables. Default: the request's."`
	Query    *string `json:"query,omitempty" aka:"query_string" doc:"The query, perhaps with variables. An empty one drops it. Default: the request's."`
	Fragment string  `json:"fragment,omitempty" doc:"The fragment, perhaps with variables. Default: none, so that a browser keeps its own."`
}

// Rewrite changes the target that an origin gets.
type Rewrite struct {
	Path        string  `json:"path,omitempty" short:"true" doc:"Replaces the whole path, whatever the route's pattern and origin_path. It may have variables."`
	Source      string  `json:"source,omitempty" aka:"from,source_pattern,prefix" doc:"The prefix to replace, in what follows the route's pattern. Default: /."`
	Destination string  `json:"destination,omitempty" aka:"to" doc:"What replaces source. It may have variables."`
	Preserve    *bool   `json:"preserve,omitempty" aka:"preserve_unmatched_path,preserve_unmatched,keep_rest" doc:"Set to false to drop what follows source. Default: true."`
	Query       *string `json:"query,omitempty" aka:"query_string" doc:"Replaces the query, and may have variables. An empty one drops it. Default: the request's."`
}

// HeaderChange names a header in exactly one of Set, Append, Add and Delete.
type HeaderChange struct {
	Set    string  `json:"set,omitempty" aka:"overwrite,name" doc:"The header whose value is replaced, or created."`
	Append string  `json:"append,omitempty" doc:"The header whose value is extended, with no separator, or created."`
	Add    string  `json:"add,omitempty" doc:"The header that gets one more line."`
	Delete string  `json:"delete,omitempty" aka:"remove,unset" doc:"The header that is removed."`
	Value  *string `json:"value,omitempty" doc:"The text, perhaps with variables such as {client_ip}."`
}

// GroupChoice is the origin group that a rule sends requests to.
type GroupChoice struct {
	Name     string `json:"name" short:"true" aka:"group" doc:"The origin group."`
	Protocol string `json:"protocol,omitempty" aka:"forwarding_protocol,scheme" oneof:"http,https,match" doc:"Reaches the group by this protocol only, or with match by the request's. Default: as each origin's URL says."`
}

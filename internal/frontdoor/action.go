package frontdoor

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// effects gathers the actions of one rule.
type effects struct {
	draft      *draft
	routeCache *tenant.Cache

	headers  []tenant.Action
	ways     []way
	cache    *tenant.Cache
	compress *tenant.Compression
	// ending is its one redirect, rewrite or response.
	ending tenant.Action
}

// read adds an action, or else notes its loss.
func (e *effects) read(action *property) {
	next := *e
	if action.attempt(Security, "an action", func() {
		kind := action.get("name")
		if convert := lookup(kind, actionKinds); convert != nil {
			convert(&next, action.get("parameters"))
		}
		if then := next.actions(""); len(then) > 0 {
			kind.child(kind.value.Text(), kind.value).accepts(tenant.Document{RuleSets: map[string][]tenant.Rule{"rules": {{Then: then}}}})
		}
	}) {
		*e = next
	}
}

// actions returns them as the tenant file has them, for requests that go to group, if that is set.
func (e *effects) actions(group string) []tenant.Action {
	then := slices.Clone(e.headers)
	if group != "" {
		then = append(then, tenant.Action{OriginGroup: &tenant.GroupChoice{Name: group}})
	}
	then = append(then, tenant.Action{Cache: e.cache}, tenant.Action{Compress: e.compress}, e.ending)
	return slices.DeleteFunc(then, func(a tenant.Action) bool { return a == tenant.Action{} })
}

var actionKinds = map[string]func(*effects, *property){
	"modifyrequestheader": func(e *effects, p *property) {
		e.headers = append(e.headers, tenant.Action{RequestHeader: headerChange(p)})
	},
	"modifyresponseheader": func(e *effects, p *property) {
		e.headers = append(e.headers, tenant.Action{ResponseHeader: headerChange(p)})
	},
	"urlredirect": (*effects).redirect, "urlrewrite": (*effects).rewrite, "urlsigning": (*effects).signing,
	"routeconfigurationoverride": (*effects).override, "origingroupoverride": (*effects).groupOverride,
	"cacheexpiration": (*effects).cacheExpiration, "cachekeyquerystring": (*effects).cacheKey,
}

func headerChange(p *property) *tenant.HeaderChange {
	name, value := strings.TrimSpace(p.get("headerName").text()), p.get("value")
	switch lookup(p.get("headerAction"), map[string]string{"overwrite": "set", "append": "append", "delete": "delete"}) {
	case "set":
		return &tenant.HeaderChange{Set: name, Value: new(strings.TrimSpace(withVariables(value)))}
	case "append":
		return &tenant.HeaderChange{Append: name, Value: new(withVariables(value))}
	}
	value.skip()
	return &tenant.HeaderChange{Delete: name}
}

var braced = lazy.Regexp(`\{\{|\{[A-Za-z][^{}]*\}?`)

// withVariables returns text in which braces that hold no variable stay as they are.
func withVariables(p *property) string {
	return braced().ReplaceAllStringFunc(p.text(), func(text string) string {
		if text == "{{" {
			return "{{{{"
		}
		if _, err := match.ParseText(text, match.InHeader); err == nil {
			switch name := strings.ToLower(text); {
			case strings.HasPrefix(name, "{server_port"):
				p.note(Differs, "has in {server_port} the port that the node listens on, which may be other than 80 and 443")
			case strings.HasPrefix(name, "{geo_country"):
				needsCountries(p.owner)
			}
			return text
		}
		p.note(Differs, "sends %s as it is written, since it is no variable here", tenant.Quote(text))
		return "{" + strings.Replace(text, "}", "}}", 1)
	})
}

func (e *effects) redirect(p *property) {
	out := &tenant.Redirect{
		Status: lookup(p.get("redirectType"), map[string]int{
			"moved": http.StatusMovedPermanently, "found": http.StatusFound,
			"temporaryredirect": http.StatusTemporaryRedirect, "permanentredirect": http.StatusPermanentRedirect,
		}),
		Protocol: unless(p.get("destinationProtocol").choice("MatchRequest", "http", "https"), "MatchRequest"),
		Host:     p.get("customHostname").host(), Fragment: withVariables(p.get("customFragment")),
	}
	path, fragment, _ := strings.Cut(withVariables(p.get("customPath")), "#")
	path, query, _ := strings.Cut(path, "?")
	if out.Fragment = cmp.Or(out.Fragment, fragment); path != "" {
		out.Path = rooted(path)
	}
	if query = cmp.Or(withVariables(p.get("customQueryString")), query); query != "" {
		out.Query = &query
	}
	if e.ending.Respond == nil {
		e.ending = tenant.Action{Redirect: out}
	}
}

func (e *effects) rewrite(p *property) {
	out := &tenant.Rewrite{Source: rooted(p.get("sourcePattern").text()), Destination: rooted(withVariables(p.get("destination")))}
	if strings.Contains(out.Destination, "?") {
		p.note(Differs, "sends its destination's query in place of the request's; add &{query_string} to send both")
	}
	if !p.get("preserveUnmatchedPath").on(true) {
		out.Preserve = new(false)
	}
	if e.ending.Redirect == nil && e.ending.Respond == nil { // or no origin sees the path
		e.ending = tenant.Action{Rewrite: out}
	}
}

// signing fails closed: a placeholder for a key would be a key that anybody knows.
func (e *effects) signing(p *property) {
	p.skip()
	p.note(Security, "answers 403 in place of checking signed URLs, whose keys are in Key Vault; "+
		"add \"signing_keys\", replace its \"respond\" with \"signed_urls: true\", and sign the URLs again")
	e.ending = answer(http.StatusForbidden)[0]
}

func (e *effects) override(p *property) {
	e.groupOverride(p.get("originGroupOverride"))
	// An override that says nothing of caching turns it off, and compression with it.
	e.cache, e.compress = &tenant.Cache{Enabled: new(false)}, &tenant.Compression{Enabled: new(false)}
	if p = p.get("cacheConfiguration"); p.present() {
		e.cache = keyedCache(p, "queryStringCachingBehavior")
		if setLifetime(e.cache, p); p.get("isCompressionEnabled").on(false) {
			e.compress = newCompression()
		}
	}
}

func (e *effects) groupOverride(p *property) {
	if group := p.get("originGroup").target(groupType); group != nil {
		e.ways = e.draft.ways(group, p.get("forwardingProtocol"), []string{"http", "https"})
	}
}

// partOfCache returns a copy of the settings of which an older action changes a part.
func (e *effects) partOfCache(p *property) *tenant.Cache {
	p.note(Differs, "takes the cache settings that it does not give from the route, and not from earlier rules")
	return new(*cmp.Or(e.cache, e.routeCache, newCache()))
}

func (e *effects) cacheExpiration(p *property) {
	p.ignore("cacheType") // which is always All
	e.cache = e.partOfCache(p)
	setLifetime(e.cache, p)
}

func (e *effects) cacheKey(p *property) {
	query := keyedCache(p, "queryStringBehavior").Query
	if e.cache == nil && e.routeCache == nil {
		p.note(Lost, "loses its cache key on a route that does not cache")
		return
	}
	e.cache = e.partOfCache(p)
	e.cache.Query = query
}

package translate

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// maxURLPart bounds each part of a redirect or a rewrite, as it is written.
const maxURLPart tenant.Size = 8 << 10

func (t *translation) redirect(path string, r tenant.Redirect) *fb.RedirectT {
	status := cmp.Or(r.Status, http.StatusFound)
	if !slices.Contains([]int{301, 302, 303, 307, 308}, status) {
		t.fail(path+".status", "a redirect cannot have the status %d; use 301, 302, 303, 307 or 308", status)
	}
	at := func(part string) string { return path + "." + part }
	if r.URL != "" {
		if r = t.splitURL(at("url"), r); r.URL != "" {
			return &fb.RedirectT{}
		}
		at = func(string) string { return path + ".url" }
	}
	out := &fb.RedirectT{Status: uint16(status), Host: r.Host, Path: r.Path, Fragment: strings.TrimPrefix(r.Fragment, "#")}
	if scheme := t.protocol(at("protocol"), r.Protocol); scheme != sameProtocol {
		out.Scheme = scheme
	}
	t.urlPart(at("host"), out.Host, match.InHost)
	t.urlPath(at("path"), &out.Path)
	out.SetsQuery, out.Query = t.urlQuery(at("query"), r.Query)
	t.urlPart(at("fragment"), out.Fragment, match.InFragment)
	if r.Protocol == "" && r.Host == "" && r.Path == "" && r.Query == nil && r.Fragment == "" {
		t.fail(path, `the redirect changes nothing, so clients would go round for ever; add "url", or one of protocol, host, path and query`)
	}
	t.grow(0)
	return out
}

// splitURL returns a redirect with its URL moved into its parts, unless it records a problem.
func (t *translation) splitURL(path string, r tenant.Redirect) tenant.Redirect {
	parts := tenant.Redirect{}
	rest, fragment, _ := strings.Cut(r.URL, "#")
	rest, query, hasQuery := strings.Cut(rest, "?")
	if parts.Fragment = fragment; hasQuery {
		parts.Query = &query
	}
	if scheme, after, ok := strings.Cut(rest, "://"); ok && !strings.Contains(scheme, "/") {
		if rest = "//" + after; scheme != "{request_scheme}" {
			parts.Protocol = scheme
		}
	}
	if authority, ok := strings.CutPrefix(rest, "//"); ok {
		parts.Host, _, _ = strings.Cut(authority, "/")
		rest = authority[len(parts.Host):]
	}
	parts.Path = rest
	switch {
	case rest != "" && rest[0] != '/' || parts.Host == "" && strings.Contains(r.URL, "://") && rest == "":
		t.fail(path, "%s is not a URL; start it with https://, http:// or a slash", tenant.Quote(r.URL))
	case r.Protocol != "" && parts.Protocol != "", r.Host != "" && parts.Host != "", r.Path != "" && parts.Path != "",
		r.Query != nil && hasQuery, r.Fragment != "" && fragment != "":
		t.fail(path, "the redirect gives one part both in its URL and by itself; remove one of the two")
	default:
		return tenant.Redirect{
			Protocol: r.Protocol + parts.Protocol, Host: r.Host + parts.Host, Path: r.Path + parts.Path,
			Query: cmp.Or(r.Query, parts.Query), Fragment: r.Fragment + parts.Fragment,
		}
	}
	return r
}

// sameProtocol stands for the request's own.
const sameProtocol = "match"

// protocol returns http, https, sameProtocol or, for none, "".
func (t *translation) protocol(path, written string) string {
	switch name := strings.TrimSuffix(tenant.Plain(written), "only"); name {
	case "", "http", "https":
		return name
	case sameProtocol, "matchrequest":
		return sameProtocol
	}
	t.fail(path, "%s is not a protocol; use http, https, or match for the request's", tenant.Quote(written))
	return ""
}

func (t *translation) rewrite(path string, r *tenant.Rewrite) *fb.RewriteT {
	out, query := &fb.RewriteT{}, r.Query
	switch prefixed := r.Source != "" || r.Destination != "" || r.Preserve != nil; {
	case r.Path != "" && prefixed:
		t.fail(path+".path", `"path" replaces the whole path, and "source" and "destination" a part of it; keep one or the other`)
	case prefixed && r.Destination == "":
		t.fail(path, `the rewrite has no "destination"; add one, or "/" to strip the source`)
	case prefixed:
		out.Source, out.Preserve = "/", r.Preserve == nil || *r.Preserve
		if r.Source != "" && t.checkPath(path+".source", r.Source, "?#*") {
			out.Source = route.Normalise(r.Source)
		}
		out.Destination, query = t.rewritten(path+".destination", r.Destination, query)
	case r.Path != "":
		out.Destination, query = t.rewritten(path+".path", r.Path, query)
	case query == nil:
		t.fail(path, `the rewrite changes nothing; add "path", "destination" or "query"`)
	}
	out.SetsQuery, out.Query = t.urlQuery(path+".query", query)
	t.grow(len(out.Source))
	return out
}

// rewritten checks a rewrite's path, and moves a query that follows it to one that is not set.
func (t *translation) rewritten(path, target string, query *string) (string, *string) {
	if before, after, ok := strings.Cut(target, "?"); ok && query == nil && before != "" {
		target, query = before, &after
	}
	t.urlPath(path, &target)
	return target, query
}

// urlPath checks a path, and gives one that starts with a variable its slash.
func (t *translation) urlPath(path string, source *string) {
	if strings.HasPrefix(*source, "{") {
		*source = "/" + *source
	}
	if *source != "" && (*source)[0] != '/' {
		t.fail(path, "the path %s does not start with a slash; write it as in /new", tenant.Quote(*source))
		return
	}
	t.urlPart(path, *source, match.InPath)
}

func (t *translation) urlQuery(path string, query *string) (set bool, source string) {
	if query == nil {
		return false, ""
	}
	source = strings.TrimPrefix(*query, "?")
	t.urlPart(path, source, match.InQuery)
	return true, source
}

func (t *translation) urlPart(path, source string, place match.Place) {
	if len(source) > int(maxURLPart) {
		t.fail(path, "this part of the URL is over %s; shorten it", maxURLPart)
	} else if source != "" {
		t.ruleText(path, source, place, false)
	}
}

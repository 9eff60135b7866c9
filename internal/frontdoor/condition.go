package frontdoor

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// fields has the tenant file's name for each thing that rule sets and WAF policies test.
var fields = map[string]string{
	"urlpath": "path", "requesturi": "url", "urlfilename": "file_name", "urlfileextension": "file_extension", "querystring": "query",
	"requestheader": "header", "cookies": "cookie", "postargs": "post_arg", "requestbody": "body", "hostname": "host",
	"requestmethod": "method", "requestscheme": "scheme", "httpversion": "http_version", "sslprotocol": "tls_version", "isdevice": "device",
	"remoteaddress": "client_ip", "remoteaddr": "client_ip", "socketaddr": "socket_ip", "clientport": "client_port", "serverport": "server_port",
}

var transforms = map[string]string{
	"lowercase": "lowercase", "uppercase": "uppercase", "trim": "trim", "removenulls": "remove_nulls", "urlencode": "url_encode", "urldecode": "url_decode",
}

func ruleCondition(item *property) []tenant.Condition {
	p := item.get("parameters")
	out := condition(lookup(item.get("name"), fields), p, p.get("matchValues"))
	item.failUnread()
	return sparingShortBodies(out)
}

func firewallCondition(p *property) []tenant.Condition {
	out := condition(lookup(p.get("matchVariable"), fields), p, p.get("matchValue"))
	if out.Exists != nil && out.Name == "" {
		out.Field, out.Transform = "path", nil // in a WAF policy Any matches every request, and each has a path
	}
	p.failUnread()
	return sparingShortBodies(out)
}

// sparingShortBodies adds a look at the body to a test for a large one, since a
// body of no declared length counts as larger than any.
func sparingShortBodies(c tenant.Condition) []tenant.Condition {
	if c.LargerThan != nil && !c.Not || c.SmallerThan != nil && c.Not {
		return []tenant.Condition{c, {Field: "body", LengthGreaterOrEqual: new(match.MaxBody)}}
	}
	return []tenant.Condition{c}
}

func condition(field string, p, values *property) tenant.Condition {
	out := tenant.Condition{Field: field, Not: p.get("negateCondition").on(false)}
	if selector := p.get("selector"); field == "header" || field == "cookie" || field == "post_arg" {
		out.Name = selector.word()
	} else {
		selector.skip()
	}
	for _, item := range p.get("transforms").each() {
		out.Transform = append(out.Transform, lookup(item, transforms))
	}
	operator := p.get("operator").choice("Equal", "Any", "Contains", "BeginsWith", "EndsWith", "RegEx", "Wildcard", "IPMatch", "GeoMatch",
		"LessThan", "LessThanOrEqual", "GreaterThan", "GreaterThanOrEqual")
	if operator == "Any" {
		values.skip()
		out.Exists, out.Not = new(!out.Not), false
		return out
	}
	known, hidden := knownValues(values)
	switch {
	case known == nil && hidden != nil:
		return tenant.Condition{Field: "host", Equals: []string{"no." + strings.TrimPrefix(hidden.host(), "*.")}, Not: out.Not}
	case known == nil:
		values.fail("has no value")
	case strings.Contains(operator, "Than"):
		compareLength(&out, operator, known)
	default:
		compareText(&out, operator, known)
	}
	return out
}

// knownValues parts the values from a placeholder, which matches nothing. Text in
// its place would be a password that anybody could read.
func knownValues(values *property) (known []*property, hidden *property) {
	for _, item := range values.each() {
		if !item.hidden() {
			known = append(known, item)
			continue
		}
		if hidden = item; !item.value.Secret() {
			item.note(Security, "has a value in a condition that matches nothing until %s", item.owner.await(item.value))
		}
		item.hold()
	}
	return known, hidden
}

func compareText(out *tenant.Condition, operator string, known []*property) {
	var values []string
	for _, item := range known {
		if operator == "IPMatch" || operator == "GeoMatch" {
			values = append(values, strings.Fields(strings.ReplaceAll(item.word(), ",", " "))...)
		} else {
			values = append(values, item.word())
		}
	}
	switch out.Field {
	case "path":
		for i, value := range values {
			values[i] = pathValue(operator, value)
		}
	case "url":
		operator = relativeURLs(out, operator, values, known[0])
	case "scheme", "device":
		for i, value := range values {
			values[i] = strings.ToLower(value)
		}
	}
	if operator == "GeoMatch" {
		out.Field, operator = "country", "Equal"
		needsCountries(known[0].owner)
	}
	*map[string]*[]string{
		"Equal": &out.Equals, "Contains": &out.Contains, "BeginsWith": &out.BeginsWith, "EndsWith": &out.EndsWith,
		"RegEx": &out.Regex, "Wildcard": &out.Wildcard, "IPMatch": &out.InCIDR,
	}[operator] = values
}

func needsCountries(r *resource) {
	r.note(Security, r.pos, "goes by countries, and every client's is ZZ until you run `bulkhead data put geoip FILE`")
}

// pathValue allows for the leading slash, which Front Door's path lacks and its values may have.
func pathValue(operator, value string) string {
	switch {
	case operator == "RegEx":
		return atStart(value, func(slashed bool) string {
			if slashed {
				return "^"
			}
			return "^/"
		})
	case operator != "Contains" && operator != "EndsWith":
		return rooted(value)
	case value == "/":
		return value
	}
	return strings.TrimPrefix(value, "/")
}

// anchors finds each ^ with a slash that follows it, and the escapes and classes in which a ^ is none.
var anchors = lazy.Regexp(`\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\^(?:(?:\((?:\?:)?)*\\?/)?`)

// atStart replaces each ^ of a regexp, by whether a slash follows it.
func atStart(source string, anchor func(slashed bool) string) string {
	return anchors().ReplaceAllStringFunc(source, func(found string) string {
		if rest, ok := strings.CutPrefix(found, "^"); ok {
			return anchor(rest != "") + rest
		}
		return found
	})
}

// relativeURLs rewrites values such as /admin, with which no whole URL starts,
// to mean what their author did. It returns the operator to use.
func relativeURLs(out *tenant.Condition, operator string, values []string, at *property) string {
	const beforePath = `^[^/]*//[^/]*`
	relative := func(value string) bool { return strings.HasPrefix(value, "/") }
	written := slices.Clone(values)
	switch {
	case operator != "RegEx" && (operator != "Equal" && operator != "BeginsWith" || !slices.ContainsFunc(values, relative)):
		return operator
	case operator != "RegEx" && !slices.ContainsFunc(values, func(value string) bool { return !relative(value) || strings.ContainsAny(value, "?;") }):
		out.Field = "path"
	default:
		for i, value := range values {
			if operator != "RegEx" {
				value = "^" + regexp.QuoteMeta(value) + map[string]string{"Equal": "$"}[operator]
			}
			values[i] = atStart(value, func(slashed bool) string { return map[bool]string{true: beforePath, false: "^"}[slashed] })
		}
		if operator = "RegEx"; slices.Equal(values, written) {
			return operator
		}
	}
	at.note(Differs, "compares a value that starts with a slash from the start of the path; Front Door may have compared it with the whole URL, and never matched")
	return operator
}

// compareLength keeps the one bound that decides whether any of them holds.
func compareLength(out *tenant.Condition, operator string, known []*property) {
	var bounds []int
	for _, item := range known {
		bounds = append(bounds, item.number(0, 0, math.MaxInt32-1))
	}
	greater, orEqual := strings.HasPrefix(operator, "Greater"), strings.HasSuffix(operator, "OrEqual")
	bound := slices.Max(bounds)
	if greater {
		bound = slices.Min(bounds)
	}
	switch {
	case out.Field == "path":
		bound++ // for its leading slash
	case out.Field == "body" && bound >= match.MaxBody:
		known[0].note(Differs, "may take a body of no declared length, such as a chunked one, for over %s", tenant.Size(bound))
		compareSize(out, greater, orEqual, tenant.Size(bound))
		return
	}
	switch bound = min(bound, 1_000_000); { // nothing in a request's head is that long
	case greater && orEqual:
		out.LengthGreaterOrEqual = &bound
	case greater:
		out.LengthGreaterThan = &bound
	case orEqual:
		out.LengthLessOrEqual = &bound
	default:
		out.LengthLessThan = &bound
	}
}

// compareSize is for a bound beyond the part of a body that conditions see.
func compareSize(out *tenant.Condition, greater, orEqual bool, bound tenant.Size) {
	out.Field, out.Transform = "body_size", nil
	switch {
	case greater && orEqual:
		out.LargerThan = new(bound - 1)
	case greater:
		out.LargerThan = &bound
	case orEqual:
		out.SmallerThan = new(bound + 1)
	default:
		out.SmallerThan = &bound
	}
}

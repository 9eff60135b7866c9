package frontdoor

import (
	"regexp"
	"slices"
	"strings"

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

// purpose is what a rule does, which says whether it had better match too little or too much.
type purpose int

const (
	steers purpose = iota
	refuses
	admits
)

func ruleCondition(item *property) []tenant.Condition {
	p := item.get("parameters")
	out := condition(lookup(item.get("name"), fields), p, p.get("matchValues"), steers)
	item.failUnread()
	return sparingShortBodies(out)
}

func firewallCondition(p *property, aim purpose) []tenant.Condition {
	out := condition(lookup(p.get("matchVariable"), fields), p, p.get("matchValue"), aim)
	if out.Exists != nil && out.Name == "" {
		out.Field, out.Transform = "path", nil // in a WAF policy Any matches every request, and each has a path
	}
	p.failUnread()
	return sparingShortBodies(out)
}

func condition(field string, p, values *property, aim purpose) tenant.Condition {
	out := tenant.Condition{Field: field, Not: p.get("negateCondition").on(false)}
	if selector := p.get("selector"); field == "header" || field == "cookie" || field == "post_arg" {
		if out.Name = strings.TrimSpace(selector.word()); field == "header" {
			noteOwnHeader(selector, out.Name)
		}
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
	case field == "server_port":
		return byScheme(operator, known, out.Not)
	case strings.Contains(operator, "Than"):
		compareLength(&out, operator, known)
	default:
		if !out.Not || aim == refuses {
			known = usableValues(out, operator, known, aim)
		}
		out = compareText(out, operator, known, aim)
	}
	return out
}

// usableValues leaves out those that check refuses, so that one of them does not
// cost a rule all the others. If it refuses all, the rule fails as a whole.
func usableValues(c tenant.Condition, operator string, known []*property, aim purpose) []*property {
	im := known[0].owner.im
	objection := func(values ...*property) string {
		when := []tenant.Condition{compareText(c, operator, values, aim)}
		return im.objection(tenant.Document{RuleSets: map[string][]tenant.Rule{"rules": {{When: when, Stop: true}}}})
	}
	if len(known) == 1 || objection(known...) == "" {
		return known
	}
	if im.work += len(known) * workPerCheck; im.work > maxWork {
		return known
	}
	reasons := map[*property]string{}
	usable := slices.DeleteFunc(slices.Clone(known), func(item *property) bool {
		reasons[item] = objection(item)
		return reasons[item] != ""
	})
	if len(usable) == 0 {
		return known
	}
	for _, item := range known {
		if why := reasons[item]; why != "" {
			item.note(Security, "loses a value of a condition, and keeps the others: %s", why)
		}
	}
	return usable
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

func compareText(out tenant.Condition, operator string, known []*property, aim purpose) tenant.Condition {
	var values []string
	for _, item := range known {
		if strings.Contains(strings.ToLower(item.value.Text()), "azurefd") {
			item.note(Security, "compares with %s, but no host here is under azurefd.net; write the one that stands for the endpoint's", item.value)
		}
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
		operator = urlValues(&out, operator, values, known[0], aim)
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
	return out
}

func needsCountries(r *resource) {
	r.note(Security, r.pos, "goes by countries, and every client's is ZZ until you run `bulkhead data put geoip FILE`")
}

// byScheme stands for a test of the server's port. Front Door has only 80 and 443, and a node may listen on any.
func byScheme(operator string, known []*property, not bool) tenant.Condition {
	out := tenant.Condition{Field: "scheme"}
	for _, listener := range [][2]string{{"http", "80"}, {"https", "443"}} {
		matches := false
		for _, item := range known {
			matches = portMatches(listener[1], operator, item) || matches
		}
		if matches != not {
			out.Equals = append(out.Equals, listener[0])
		}
	}
	if out.Equals == nil {
		return tenant.Condition{Field: "scheme", Equals: []string{"http", "https"}, Not: true}
	}
	return out
}

func portMatches(port, operator string, value *property) bool {
	if strings.Contains(operator, "Than") {
		bound := value.number(0, 0, 1<<30)
		return len(port) == bound && strings.HasSuffix(operator, "OrEqual") || len(port) != bound && (len(port) > bound) == strings.HasPrefix(operator, "Greater")
	}
	text := regexp.QuoteMeta(value.word())
	source, ok := map[string]string{"Equal": "^" + text + "$", "Contains": text, "BeginsWith": "^" + text, "EndsWith": text + "$", "RegEx": value.word()}[operator]
	matches, err := regexp.MatchString(source, port)
	if !ok || err != nil {
		value.fail("cannot be compared with a port by %s", operator)
	}
	return matches
}

package translate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxRateKeys = 4

// rate returns nil for a rule that has none.
func (t *translation) rate(path string, r *tenant.Rate) *fb.RateT {
	if r == nil {
		return nil
	}
	if t.report(tenant.OutOfRange(path, r)); r.Limit == 0 {
		t.fail(path, `the rate has no "limit"; add the number of requests, as in {limit: 100, per: 1m}`)
	}
	out := &fb.RateT{Limit: uint32(r.Limit), Per: int64(cmp.Or(time.Duration(r.Per), time.Minute))}
	switch path += ".by"; {
	case r.By == nil:
		out.By = []*fb.RateKeyT{{Field: byte(match.ClientIP)}}
	case len(r.By) == 0 || len(r.By) > maxRateKeys:
		t.fail(path, "the rate counts by %d things; give 1 to %d, or none to count all requests together", len(r.By), maxRateKeys)
	case len(r.By) == 1 && r.By[0] == tenant.RateKey{Field: r.By[0].Field} && strings.EqualFold(r.By[0].Field, "none"):
	default:
		for i, written := range r.By {
			out.By = append(out.By, t.rateKey(tenant.IndexPath(path, i), written))
		}
	}
	// The order in which they are written must not restart the counts.
	slices.SortFunc(out.By, func(a, b *fb.RateKeyT) int { return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Name, b.Name)) })
	return out
}

func (t *translation) rateKey(path string, k tenant.RateKey) *fb.RateKeyT {
	named := slices.DeleteFunc([]*fb.RateKeyT{
		{Field: byte(match.Header), Name: k.Header}, {Field: byte(match.Cookie), Name: k.Cookie}, {Field: byte(match.QueryParam), Name: k.QueryParam},
	}, func(key *fb.RateKeyT) bool { return key.Name == "" })
	switch {
	case len(named) == 0 && k.Field != "":
		return &fb.RateKeyT{Field: byte(t.ratePart(path, k.Field))}
	case len(named) != 1 || k.Field != "":
		t.fail(path, "each entry of by names one thing; write it as in by: country, or by: [client_ip, {header: X-Api-Key}]")
		return new(fb.RateKeyT)
	}
	key, part := named[0], match.Part(named[0].Field)
	if t.conditionName(path, part, key.Name); part == match.Header {
		key.Name = strings.ToLower(key.Name)
	}
	t.grow(len(key.Name))
	return key
}

func (t *translation) ratePart(path, word string) match.Part {
	const others = "client_ip:ip,address,client,client_address,client_addr,remote_addr,remote_address socket_ip:socket_addr,socket_address " +
		"country:geo,geo_location,geo_country host:hostname,domain path:url,uri none:all,global,tenant"
	names := []string{"client_ip", "socket_ip", "country", "host", "path", "none"}
	lower := strings.ToLower(word)
	kind, name, _ := strings.Cut(strings.Replace(word, " ", ":", 1), ":")
	switch kind = strings.ToLower(kind); {
	case lower == "none":
		t.fail(path, "none counts all requests together, so it cannot be in a list; remove it, or the others")
	case slices.Contains(names, lower):
		return match.Part(slices.Index(match.PartNames[:], lower))
	case kind == "header" || kind == "cookie" || kind == "query_param":
		t.fail(path, "a %s goes in braces with its name; write {%[1]s: %s}", kind, tenant.Quote(cmp.Or(strings.Trim(name, ": "), "NAME")))
	default:
		fix := suggestName(word, names, others)
		if !strings.HasSuffix(fix, "?") {
			fix += ", {header: NAME}, {cookie: NAME} or {query_param: NAME}"
		}
		t.fail(path, "a rate cannot count by %s; %s", tenant.Quote(word), fix)
	}
	return 0
}

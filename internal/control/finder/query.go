package finder

import (
	"net"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// pass is one way to match. A search makes its passes in order.
type pass struct {
	hosts bool
	// The keys that it reads are from first to last, and hold part.
	first, last, part string
	// unicode, if set, is what their Unicode form must hold too.
	unicode string
}

func (p pass) takes(key string) bool {
	if key < p.first || key > p.last || !strings.Contains(key, p.part) {
		return false
	}
	if p.unicode == "" {
		return true
	}
	spelt, _ := idna.Punycode.ToUnicode(key) // A label that is not valid stays as it is.
	return strings.Contains(spelt, p.unicode)
}

// passesFor returns the passes for what a user has typed or pasted.
func passesFor(kind wire.Kind, text string) (passes []pass) {
	text = hostIn(norm.NFC.String(strings.ToLower(strings.TrimSpace(text))))
	ascii := !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
	host, err := tenant.CanonicalHost(text)
	if err != nil {
		host = text
	}
	add := func(wanted bool, p pass) {
		if wanted && (kind == wire.KindTenant || !p.hosts) {
			passes = append(passes, p)
		}
	}
	_, parent, dotted := strings.Cut(host, ".")
	add(ascii, pass{first: text, last: text + store.AboveAll})
	add(ascii || err == nil, pass{hosts: true, first: host, last: host + store.AboveAll})
	add(dotted && err == nil, pass{hosts: true, first: "*." + parent, last: "*." + parent})
	add(ascii, pass{last: store.AboveAll, part: text})
	add(ascii, pass{hosts: true, last: store.AboveAll, part: text})
	// Part of a label has other Punycode than it has within the label.
	add(!ascii, pass{hosts: true, last: store.AboveAll, part: "xn--", unicode: text})
	return passes
}

// hostIn cuts a URL, or a host with a port or a path, down to the host. Other text stays.
func hostIn(text string) string {
	host := text
	if _, rest, found := strings.Cut(host, "://"); found && !strings.ContainsAny(host[:len(host)-len(rest)-3], "/?#") {
		host = rest
	}
	host = host[:strings.IndexAny(host+"/", "/?#")]
	host = host[strings.LastIndexByte(host, '@')+1:]
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if host = strings.TrimSuffix(host, "."); host == "" {
		return text
	}
	return host
}

// place is where in a search a row comes.
type place struct {
	pass int
	store.Hit
}

// placeOf returns the first row by which a search finds a document, and whether it does.
func placeOf(passes []pass, item *wire.TenantSummary) (place, bool) {
	for i, p := range passes {
		keys := []string{item.Name}
		if p.hosts {
			keys = item.Domains
		}
		for _, key := range keys {
			if p.takes(key) {
				return place{i, store.Hit{Key: key, Name: item.Name}}, true
			}
		}
	}
	return place{}, false
}

// Matches reports whether a search for text finds a tenant.
func Matches(text string, item *wire.TenantSummary) bool {
	_, found := placeOf(passesFor(wire.KindTenant, text), item)
	return found
}

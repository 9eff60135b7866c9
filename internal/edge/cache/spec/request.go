package spec

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Ask is what a request says to a cache. It refers to the request's text.
type Ask struct {
	// Bypass means that only the origin can answer.
	Bypass     bool
	Authorized bool
	// Range is the one range that is asked for, if Ranged. Several ranges are not honoured.
	Range  Range
	Ranged bool

	directives
	header                 message.Header
	noneMatch              bool
	modifiedSince, ifRange []byte
}

// Read fills in a from a request's header. Without obey it ignores Cache-Control.
func (a *Ask) Read(header message.Header, obey bool) {
	*a = Ask{directives: noDirectives, header: header}
	ranges := 0
	for i := range header {
		switch field := &header[i]; field.Known {
		case message.Authorization:
			a.Authorized = true
		case message.CacheControl:
			if obey {
				a.readLine(field.Value)
			}
		case message.Other:
			switch roleOf(field.Name) {
			case ifNoneMatch:
				a.noneMatch = true
			case ifModifiedSince:
				a.modifiedSince = field.Value
			case ifRange:
				a.ifRange = field.Value
			case byteRange:
				ranges++
				a.Range, a.Ranged = readRange(field.Value)
			case accept:
				a.Bypass = a.Bypass || message.EqualFold(field.Value, "text/event-stream")
			case forOrigin:
				a.Bypass = true
			}
		}
	}
	a.Ranged = a.Ranged && ranges == 1
}

type role uint8

const (
	noRole role = iota
	accept
	// forOrigin is a condition that only an origin can test, or a field by which some
	// origins take a request for another.
	forOrigin
	ifNoneMatch
	ifModifiedSince
	ifRange
	byteRange
)

func roleOf(name []byte) role {
	if len(name) == 0 {
		return noRole
	}
	switch name[0] | 0x20 {
	case 'a', 'i', 'r', 'x':
	default:
		return noRole
	}
	for i := range roles {
		if message.EqualFold(name, roles[i].name) {
			return roles[i].role
		}
	}
	return noRole
}

var roles = [...]struct {
	name string
	role role
}{
	{"Accept", accept}, {"Range", byteRange}, {"If-None-Match", ifNoneMatch}, {"If-Modified-Since", ifModifiedSince}, {"If-Range", ifRange},
	{"If-Match", forOrigin}, {"If-Unmodified-Since", forOrigin}, {"X-Original-URL", forOrigin}, {"X-Rewrite-URL", forOrigin},
	{"X-HTTP-Method-Override", forOrigin}, {"X-HTTP-Method", forOrigin}, {"X-Method-Override", forOrigin},
}

// Narrows reports whether a request's field asks for less than the whole response.
func Narrows(field message.Field) bool {
	return field.Known == message.Other && roleOf(field.Name) >= ifNoneMatch
}

// NoStore reports whether the request forbids storing its response.
func (a *Ask) NoStore() bool { return a.noStore }

// OnlyIfCached reports whether the request must not go to the origin.
func (a *Ask) OnlyIfCached() bool { return a.onlyIfCached }

// Insists reports whether the request takes nothing that the origin said before it came.
func (a *Ask) Insists() bool { return a.noCache || a.maxAge == 0 }

// Standing is what a stored response is good for.
type Standing uint8

// The standings.
const (
	Fresh Standing = iota
	// Tolerated is stale, and the request allows that.
	Tolerated
	// Graced is stale, and may be served while it is refreshed.
	Graced
	// Refused is fresh, but not enough so for the request.
	Refused
	Stale
)

// Standing judges a stored response for this request.
func (a *Ask) Standing(t *Terms, o *Overrides, now time.Time) Standing {
	age := t.Age(now)
	left := t.Lifetime(o) - age
	wanting := a.Insists() || a.maxAge != Unset && age > a.maxAge || a.minFresh != Unset && left < a.minFresh
	switch {
	case left > 0 && wanting:
		return Refused
	case left > 0:
		return Fresh
	case wanting:
		return Stale
	case -left < t.WhileRevalidate(o) && (a.maxStale == Unset || -left <= a.maxStale):
		return Graced
	case -left < t.grace(Unset, a.maxStale):
		return Tolerated
	}
	return Stale
}

// TakesOnError reports whether a stored response may answer this request when the origin fails.
func (a *Ask) TakesOnError(t *Terms, o *Overrides, now time.Time) bool {
	over, grace := t.Age(now)-t.Lifetime(o), max(t.IfError(o), t.grace(Unset, a.ifError))
	return grace > 0 && over < grace
}

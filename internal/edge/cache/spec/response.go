package spec

import (
	"bytes"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// maxHeuristic caps a lifetime that comes from Last-Modified.
const maxHeuristic Seconds = 24 * 60 * 60

// Overrides are a tenant's word on lifetimes.
type Overrides struct {
	// TTL and DefaultTTL may be Unset.
	TTL, DefaultTTL          Seconds
	WhileRevalidate, IfError Seconds
}

// Terms are what a response says of its own reuse.
type Terms struct {
	// Forbidden means that no shared cache may store it.
	Forbidden  bool
	SetsCookie bool
	// Public means that it may be shared although its request was authorised.
	Public bool
	Validators

	received time.Time
	// declaredAge is its Age, and firstAge that with the time that it took to come.
	declaredAge, firstAge Seconds
	// lifetime and guess are Unset where the origin gives none, or no grounds for one.
	lifetime, guess          Seconds
	whileRevalidate, ifError Seconds
	noCache, neverStale      bool
	// staleByLeave means that only the origin can allow it to be served stale.
	staleByLeave bool
	// plain means that its status may be stored with no word from the origin, and
	// overridable that it is no error either.
	plain, overridable bool
}

// Judge reads the head of a response that was asked for at requested and came at received.
// The result refers to header's text.
func Judge(status int, header message.Header, requested, received time.Time) Terms {
	d, aimed := responseDirectives(header)
	t := Terms{
		Forbidden:  d.noStore || d.private || !storable(status) || d.mustUnderstand && http.StatusText(status) == "" || streams(header),
		Public:     d.public || d.sharedMaxAge != Unset || d.mustRevalidate,
		Validators: readValidators(header, received),
		received:   received, declaredAge: readAge(header), lifetime: Unset, guess: Unset,
		whileRevalidate: d.whileRevalidate, ifError: d.ifError,
		noCache: d.noCache, neverStale: d.noCache || d.mustRevalidate || d.proxyRevalidate, staleByLeave: d.sharedMaxAge != Unset,
		plain: d.public || guessable(status), overridable: guessable(status) && status < 400,
	}
	for _, field := range header {
		t.SetsCookie = t.SetsCookie || IsSetCookie(field)
	}
	// In whole seconds, as Date is: else a lifetime of one second could be over at once.
	t.firstAge = max(Seconds(received.Sub(time.Unix(t.date, 0))/time.Second), t.declaredAge+Seconds(received.Sub(requested)/time.Second))
	switch expires := header.Get(message.Expires); {
	case d.sharedMaxAge != Unset:
		t.lifetime = d.sharedMaxAge
	case d.maxAge != Unset:
		t.lifetime = d.maxAge
	case expires != nil && !aimed:
		at, _ := readDate(expires)
		t.lifetime = Seconds(max(at-t.date, 0))
	case t.plain && t.LastModified != nil:
		t.guess = min(Seconds(max(t.date-t.modified, 0))/10, maxHeuristic)
	}
	return t
}

// IsSetCookie reports whether a field sets a cookie.
func IsSetCookie(field message.Field) bool {
	return message.EqualFold(field.Name, "Set-Cookie") || message.EqualFold(field.Name, "Set-Cookie2")
}

// storable leaves out the statuses that are about one request, and not about its URL.
func storable(status int) bool {
	switch status {
	case 206, 226, 304, 401, 407, 408, 411, 412, 413, 416, 417, 421, 425, 426, 428, 429, 431, 511:
		return false
	}
	return status >= 200 && status <= 599
}

func guessable(status int) bool {
	switch status {
	case 200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501:
		return true
	}
	return false
}

// streams reports whether a response is more than a head and a body that ends.
func streams(header message.Header) bool {
	media := header.Get(message.ContentType)
	return message.HasPrefixFold(media, "text/event-stream") || message.HasPrefixFold(media, "multipart/x-mixed-replace") ||
		message.HasPrefixFold(media, "application/grpc") || header.Find("Trailer") != nil
}

// readAge takes a response whose Age is not one number for as old as can be.
func readAge(header message.Header) Seconds {
	age := Unset
	for _, field := range header {
		if !message.EqualFold(field.Name, "Age") {
			continue
		}
		value, ok := readNumber(field.Value)
		if !ok || age != Unset {
			return Forever
		}
		age = min(Seconds(value), Forever)
	}
	return max(age, 0)
}

// readDate returns a date in Unix seconds, or zero and false.
func readDate(text []byte) (int64, bool) {
	if len(text) < len(time.ANSIC) || len(text) > len("Wednesday, 02-Jan-06 15:04:05 GMT") {
		return 0, false
	}
	at, err := http.ParseTime(string(text))
	if zone, isUTC := bytes.CutSuffix(text, []byte(" UTC")); err != nil && isUTC {
		at, err = http.ParseTime(string(zone) + " GMT")
	}
	if err != nil {
		return 0, false
	}
	return at.Unix(), true
}

// Age returns the response's age at a time. A clock that has gone back by more than a
// moment makes it stale.
func (t *Terms) Age(now time.Time) Seconds {
	resident := Seconds(now.Sub(t.received) / time.Second)
	if resident < -60 {
		return t.firstAge + Forever
	}
	return t.firstAge + max(resident, 0)
}

// Lifetime returns the age at which the response is stale. A tenant's own lifetime runs
// from the response's arrival.
func (t *Terms) Lifetime(o *Overrides) Seconds {
	switch {
	case t.noCache:
		return 0
	case t.overridable && o.TTL != Unset:
		return t.firstAge + o.TTL
	case t.lifetime != Unset:
		return min(t.lifetime, t.declaredAge+MaxLifetime, Forever)
	case t.overridable && o.DefaultTTL != Unset:
		return t.firstAge + o.DefaultTTL
	}
	return max(t.guess, 0)
}

// Reusable reports whether the response left its origin fresh. One that did not must be
// validated for each request, and so is not for those who merely waited for it.
func (t *Terms) Reusable(o *Overrides) bool {
	if t.overridable && !t.noCache && (o.TTL == 0 || o.TTL == Unset && t.lifetime == Unset && o.DefaultTTL == 0) {
		return false
	}
	return t.Lifetime(o) > t.declaredAge
}

// Useful reports whether a response that may be stored could ever save a transfer. One of
// which nobody has said a word is not: it is most often a page made for one visitor.
func (t *Terms) Useful(o *Overrides) bool {
	if t.Reusable(o) {
		return true
	}
	spoken := t.lifetime != Unset || t.noCache && t.plain || t.overridable && (o.TTL != Unset || o.DefaultTTL != Unset)
	if !spoken {
		return t.plain && !t.neverStale && max(t.whileRevalidate, t.ifError) > 0
	}
	return t.ETag != nil || t.LastModified != nil || t.WhileRevalidate(o) > 0 || t.IfError(o) > 0
}

// WhileRevalidate returns for how long the response may be served stale while it is refreshed.
func (t *Terms) WhileRevalidate(o *Overrides) Seconds {
	return t.grace(t.whileRevalidate, o.WhileRevalidate)
}

// IfError returns for how long the response may be served stale in place of an error.
func (t *Terms) IfError(o *Overrides) Seconds { return t.grace(t.ifError, o.IfError) }

func (t *Terms) grace(origin, others Seconds) Seconds {
	switch {
	case t.neverStale:
		return 0
	case origin != Unset:
		return origin
	case t.staleByLeave:
		return 0
	}
	return max(others, 0)
}

// Received returns when the response, or its last validation, came.
func (t *Terms) Received() time.Time { return t.received }

// IsError reports whether a status is one for which a stale response may stand in.
func IsError(status int) bool { return status >= 500 }

// Package spec is what HTTP says to a shared cache: RFC 9111, 5861 and 9213, and the
// conditions and ranges of RFC 9110. It keeps no state and reads no clock.
//
// Where a message can be read in two ways, it takes the one that shares less.
package spec

import (
	"bytes"
	"iter"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Seconds is an age or a lifetime.
type Seconds int64

const (
	// Unset stands for a directive that was not given.
	Unset Seconds = -1
	// Forever is what larger numbers are read as.
	Forever Seconds = 1 << 31
	// MaxLifetime caps every lifetime.
	MaxLifetime Seconds = 366 * 24 * 60 * 60
)

// Device is this cache's name in Cache-Status and Surrogate-Control.
const Device = "bulkhead"

// directives are those of one message.
type directives struct {
	maxAge, sharedMaxAge, minFresh, maxStale, whileRevalidate, ifError Seconds

	noStore, noCache, private, public bool
	mustRevalidate, proxyRevalidate   bool
	mustUnderstand, onlyIfCached      bool
	// known says that one of the above was given, and malformed that a number was none.
	known, malformed bool
}

var noDirectives = directives{maxAge: Unset, sharedMaxAge: Unset, minFresh: Unset, maxStale: Unset, whileRevalidate: Unset, ifError: Unset}

// items yields the members of a list, in which a quoted string may hold commas.
func items(list []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(list) > 0 {
			end := itemEnd(list)
			if item := message.TrimSpace(list[:end]); len(item) > 0 && !yield(item) {
				return
			}
			list = list[min(end+1, len(list)):]
		}
	}
}

// itemEnd takes a quote that is never closed for text, so that it hides nothing.
func itemEnd(list []byte) int {
	for i := 0; i < len(list); i++ {
		if list[i] == ',' {
			return i
		}
		if list[i] != '"' {
			continue
		}
		if length := bytes.IndexByte(list[i+1:], '"'); length >= 0 {
			i += length + 1
		}
	}
	return len(list)
}

// readLine takes a semicolon for a comma: "max-age=60; private" is a common slip.
func (d *directives) readLine(line []byte) {
	for item := range items(line) {
		for quoted := bytes.IndexByte(item, '"') >= 0; !quoted && len(item) > 0; {
			var first []byte
			first, item, _ = bytes.Cut(item, []byte(";"))
			d.read(message.TrimSpace(first))
		}
		d.read(item)
	}
}

// read takes one directive. A list of fields after private or no-cache is ignored, so
// that it applies to the whole response.
func (d *directives) read(item []byte) {
	name, value, hasValue := bytes.Cut(item, []byte("="))
	name = message.TrimSpace(name)
	var lower [len("stale-while-revalidate")]byte
	if len(name) > len(lower) {
		return
	}
	switch string(appendLower(lower[:0], name)) {
	case "max-age":
		d.number(&d.maxAge, value)
	case "s-maxage":
		d.number(&d.sharedMaxAge, value)
	case "min-fresh":
		d.number(&d.minFresh, value)
	case "stale-while-revalidate":
		d.number(&d.whileRevalidate, value)
	case "stale-if-error":
		d.number(&d.ifError, value)
	case "max-stale":
		if hasValue {
			d.number(&d.maxStale, value)
		} else {
			d.maxStale = Forever
		}
	case "no-store":
		d.noStore = true
	case "no-cache":
		d.noCache = true
	case "private":
		d.private = true
	case "public":
		d.public = true
	case "must-revalidate":
		d.mustRevalidate = true
	case "proxy-revalidate":
		d.proxyRevalidate = true
	case "must-understand":
		d.mustUnderstand = true
	case "only-if-cached":
		d.onlyIfCached = true
	default:
		return
	}
	d.known = true
}

// number reads a malformed value as zero. Of repeats, the least stands.
func (d *directives) number(into *Seconds, text []byte) {
	if len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
		text = text[1 : len(text)-1]
	}
	value, ok := readNumber(text)
	if d.malformed = d.malformed || !ok; *into == Unset || Seconds(value) < *into {
		*into = min(Seconds(value), Forever)
	}
}

// huge is past any offset or age, and can be added to itself.
const huge = 1 << 61

// readNumber reads digits, up to huge. For anything else it returns zero and false.
func readNumber(text []byte) (value int64, ok bool) {
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0, false
		}
		value = min(min(value, huge/4)*10+int64(c-'0'), huge)
	}
	return value, len(text) > 0
}

func appendLower(dst, text []byte) []byte {
	for _, c := range text {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// responseDirectives returns the directives that this cache is to obey, and whether
// they were aimed at it, so that Expires does not count. Whatever those say, a
// private in Cache-Control stands.
func responseDirectives(header message.Header) (d directives, aimed bool) {
	d = noDirectives
	cdn, anySurrogate, thisSurrogate := d, d, d
	for _, field := range header {
		switch {
		case field.Known == message.CacheControl:
			d.readLine(field.Value)
		case message.EqualFold(field.Name, "CDN-Cache-Control"):
			cdn.readLine(field.Value)
		case message.EqualFold(field.Name, "Surrogate-Control"):
			for item := range items(field.Value) {
				item, target, targeted := bytes.Cut(item, []byte(";"))
				if !targeted {
					anySurrogate.read(item)
				} else if message.EqualFold(message.TrimSpace(target), Device) {
					thisSurrogate.read(item)
				}
			}
		}
	}
	for _, own := range [...]directives{cdn, thisSurrogate} {
		if own.known && !own.malformed {
			own.private = own.private || d.private
			return own, true
		}
		d.forbid(own)
	}
	if d.forbid(anySurrogate); anySurrogate.maxAge != Unset {
		d.maxAge, d.sharedMaxAge = anySurrogate.maxAge, Unset
	}
	if !d.known && message.EqualFold(header.Find("Pragma"), "no-cache") {
		d.noCache = true
	}
	return d, false
}

func (d *directives) forbid(other directives) {
	d.noStore, d.noCache, d.private = d.noStore || other.noStore, d.noCache || other.noCache, d.private || other.private
}

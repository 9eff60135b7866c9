package signed

import (
	"bytes"
	"crypto/subtle"
	"strconv"
	"time"
)

// Verdict is the result of a check.
type Verdict uint8

// The verdicts. A key that does not count gives Wrong.
const (
	Missing Verdict = iota
	Repeated
	Wrong
	Expired
	Valid
)

// The places in which parameters come. A parameter in one outranks the same in a later one.
const (
	fromQuery = iota
	fromHeader
	fromCookie
	places
)

// Check is the check of one request: Begin, Field for each header line, and End. Each
// takes the signing parameters out of what it is given.
type Check struct {
	policy      *Policy
	path, query []byte
	found       [parameters][places]sighting
}

type sighting struct {
	value []byte
	count int
}

// Begin appends to dst the target less the signing parameters, which must then stay
// unchanged until End.
func (c *Check) Begin(p *Policy, dst, target []byte) []byte {
	*c = Check{policy: p}
	path, query, _ := bytes.Cut(target, []byte("?"))
	dst = append(append(dst, path...), '?')
	mark := len(dst)
	if p.inQuery {
		dst = c.sift(dst, query, fromQuery)
	} else {
		dst = append(dst, query...)
	}
	if c.path, c.query = path, dst[mark:]; len(dst) == mark {
		return dst[:mark-1]
	}
	return dst
}

// Field returns what is left of a header line's value, and false if the line is to go.
// It may append to scratch.
func (c *Check) Field(scratch *[]byte, name, value []byte) ([]byte, bool) {
	if c.policy.inCookie && equalFold(name, "cookie") {
		mark := len(*scratch)
		*scratch = c.sift(*scratch, value, fromCookie)
		rest := bytes.TrimSpace((*scratch)[mark:])
		return rest, len(rest) > 0
	}
	return value, !c.policy.inHeader || !c.take(name, value, fromHeader)
}

// sift appends the items of a query or of a Cookie that are no signing parameters.
func (c *Check) sift(dst, list []byte, place int) []byte {
	separator, first := []byte("&"), true
	if place == fromCookie {
		separator = []byte(";")
	}
	for item := range bytes.SplitSeq(list, separator) {
		name, value, _ := bytes.Cut(item, []byte("="))
		if place == fromCookie {
			name, value = bytes.TrimSpace(name), bytes.Trim(value, ` "`)
		}
		if c.take(name, value, place) {
			continue
		}
		if !first {
			dst = append(dst, separator...)
		}
		dst, first = append(dst, item...), false
	}
	return dst
}

// take reports whether name is a signing parameter's, and if so notes the value.
func (c *Check) take(name, value []byte, place int) bool {
	for i, known := range &c.policy.names {
		if string(name) == known || place == fromHeader && equalFold(name, known) {
			seen := &c.found[i][place]
			seen.value, seen.count = value, seen.count+1
			return true
		}
	}
	return false
}

func equalFold(text []byte, name string) bool {
	return len(text) == len(name) && bytes.EqualFold(text, []byte(name))
}

// End gives the verdict. host is in lower case, with no port.
func (c *Check) End(host []byte, now time.Time) Verdict {
	var given [parameters][]byte
	for i := range given {
		place := fromQuery
		for place < fromCookie && c.found[i][place].count == 0 {
			place++
		}
		switch seen := c.found[i][place]; {
		case seen.count > 1:
			return Repeated
		case len(seen.value) == 0:
			return Missing
		default:
			given[i] = seen.value
		}
	}
	expiry, err := strconv.ParseUint(string(given[expires]), 10, 63)
	key, known := c.policy.Key(given[keyID])
	if err != nil || !known {
		return Wrong
	}
	switch want := key.sign(host, c.path, c.query, given[expires]); {
	case subtle.ConstantTimeCompare(want[:], given[signature]) != 1:
		return Wrong
	case now.Unix() >= int64(expiry):
		return Expired
	}
	return Valid
}

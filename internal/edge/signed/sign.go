package signed

import (
	"bytes"
	"strconv"
	"time"
)

// Signed is a request target with its signature.
type Signed struct {
	// Target has no signing parameters.
	Target string
	Names  Names
	// Values are those of Names, and need no escapes.
	Values [parameters]string
}

// Sign signs a target, which is a path and query as a client will send them, for a host
// in lower case with no port. Signing parameters that the query has already are dropped,
// where inQuery says that they come there.
func Sign(key Key, names Names, inQuery bool, host, target string, expiry time.Time) Signed {
	var c Check
	rest := c.Begin(&Policy{names: names, inQuery: inQuery}, nil, []byte(target))
	until := strconv.AppendInt(nil, expiry.Unix(), 10)
	text := key.sign([]byte(host), c.path, c.query, until)
	return Signed{string(rest), names, [...]string{expires: string(until), keyID: string(key.ID), signature: string(text[:])}}
}

// String returns the target with the signing parameters in its query.
func (s Signed) String() string {
	text := []byte(s.Target)
	for i, name := range s.Names {
		separator := byte('?')
		if bytes.IndexByte(text, separator) >= 0 {
			separator = '&'
		}
		text = append(append(text, separator), name+"="+s.Values[i]...)
	}
	return string(text)
}

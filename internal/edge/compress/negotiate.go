package compress

import (
	"bytes"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Coding is a content coding.
type Coding uint8

// The codings.
const (
	Identity Coding = iota
	Zstd
	Brotli
	Gzip
	codings
)

var codingNames = [codings][]byte{[]byte("identity"), []byte("zstd"), []byte("br"), []byte("gzip")}

// String returns the coding's name in HTTP.
func (c Coding) String() string { return string(codingNames[c]) }

// Choose returns the coding on offer that a request weighs highest, and of equals the
// one that the policy prefers.
func (p *Policy) Choose(request *message.Request) Coding {
	// An HTTP/1.0 client could not tell a body that is cut off from a whole one.
	if request.Version == message.HTTP10 || request.Header.Has(message.CacheControl, "no-transform") {
		return Identity
	}
	var weights [codings]float64
	var named [codings]bool
	var others float64
	for item := range request.Header.FindItems("Accept-Encoding") {
		name, weight := weigh(item)
		if string(name) == "*" {
			others = weight
		} else if message.EqualFold(name, "x-gzip") {
			name = codingNames[Gzip]
		}
		for coding := range codings {
			if message.EqualFold(name, string(codingNames[coding])) {
				weights[coding], named[coding] = weight, true
			}
		}
	}
	best, most := Identity, 0.0
	for _, coding := range p.codings {
		if !named[coding] {
			weights[coding] = others
		}
		if weights[coding] > most && weights[coding] >= weights[Identity] {
			best, most = coding, weights[coding]
		}
	}
	return best
}

// weigh splits an item such as "gzip;q=0.5". A weight that is none counts as zero.
func weigh(item []byte) (name []byte, weight float64) {
	name, parameter, has := bytes.Cut(item, []byte(";"))
	if name, parameter = message.TrimSpace(name), message.TrimSpace(parameter); !has {
		return name, 1
	}
	if message.HasPrefixFold(parameter, "q=") {
		weight, _ = strconv.ParseFloat(string(parameter[2:]), 64)
	}
	return name, min(weight, 1)
}

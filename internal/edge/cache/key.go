package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// A URL's first response is stored under the URL. It is selected by its variant: the
// request's scope, and what it says in the fields of Vary. Any other variant has a slot
// in the first one's family, so deleting the first is the end of them all.
const (
	maxVariants = 1024
	// probes is how many slots a variant may be in.
	probes = 4
	// A variant over longVariant is kept as its digest.
	longVariant = 256
)

// appendURL appends the key of a URL. Neither host nor path has a question mark.
func (x *Exchange) appendURL(dst []byte, secure bool, path, query []byte) []byte {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	dst = append(append(append(append(dst, scheme...), x.Host...), path...), '?')
	return x.query.Append(dst, query, x.names, x.Policy.include)
}

func appendSlot(dst []byte, family name, slot uint64) []byte {
	return binary.BigEndian.AppendUint16(append(append(dst, "variant "...), family[:]...), uint16(slot%maxVariants))
}

func chunkKey(body name, index int64) []byte {
	return binary.BigEndian.AppendUint64(append(append(make([]byte, 0, 32), "chunk "...), body[:]...), uint64(index))
}

// listNames sets the names of the query parameters that the policy is about.
func (x *Exchange) listNames() {
	x.names = x.Policy.names
	if x.Policy.UsesVariables() {
		x.names = slices.Clone(x.names)
		for _, variable := range x.Policy.variables {
			x.names = append(x.names, variable.Append(nil, x.Subject))
		}
	}
}

// identify sets the request's URL and scope. The scope is all else that the edge does
// which could change the origin's answer: where the request goes, and what the origin is
// told of how it came.
func (x *Exchange) identify() {
	request := &x.Trip.Request
	path, query, _ := bytes.Cut(request.Target, []byte("?"))
	x.listNames()
	x.url = x.appendURL(x.url[:0], x.Trip.Secure, x.Path, query)
	if bytes.Equal(path, x.Path) {
		path = nil
	}
	scope := appendText(appendText(appendText(append(x.scope[:0], x.Policy.print[:]...), x.Origin.Name()), path), request.Host)
	if x.Trip.KeepHost {
		scope = append(scope, 1) // which starts no text
	}
	if x.Trip.Pinned.Set() {
		url, host := x.Trip.Pinned.Identity()
		scope = appendText(appendText(append(scope, 3), url), host) // nor does that
	}
	for _, name := range x.names[len(x.Policy.names):] {
		scope = appendText(scope, name)
	}
	x.authorized = x.ask.Authorized || x.Certified
	for i := range request.Header {
		switch field := &request.Header[i]; {
		case field.Known == message.XForwardedHost && !bytes.Equal(field.Value, request.Host):
			scope = appendText(appendText(scope, field.Name), field.Value)
		case field.Known != message.Forwarding, message.EqualFold(field.Name, "X-Real-IP"):
		case message.HasPrefixFold(field.Name, "Client-Cert"), message.HasPrefixFold(field.Name, "X-Forwarded-Client-Cert"):
			x.authorized = true
		case message.EqualFold(field.Name, "Forwarded"):
			scope = appendForwarded(scope, field)
		default:
			scope = appendText(appendText(scope, field.Name), field.Value)
		}
	}
	scope = append(scope, 0)
	x.scope = scope
}

// appendForwarded leaves out the parameters that name the client and the proxies.
func appendForwarded(scope []byte, field *message.Field) []byte {
	for pair := range bytes.FieldsFuncSeq(field.Value, func(r rune) bool { return r == ';' || r == ',' }) {
		if pair = message.TrimSpace(pair); !message.HasPrefixFold(pair, "for=") && !message.HasPrefixFold(pair, "by=") {
			scope = appendText(appendText(scope, field.Name), pair)
		}
	}
	return scope
}

// appendVariant keeps credentials out of what is stored.
func appendVariant(dst, scope []byte, vary spec.Vary, request message.Header, ownCookie string) []byte {
	dst = vary.Append(append(dst, scope...), request, ownCookie)
	secret := slices.ContainsFunc(vary, func(name string) bool { return name != "accept-encoding" && name != "origin" && name != "accept" })
	if len(dst) <= longVariant && !secret {
		return dst
	}
	sum := sha256.Sum256(dst)
	return append(dst[:0], sum[:]...)
}

func (x *Exchange) selects(e *entry) bool {
	x.variant = appendVariant(x.variant[:0], x.scope, e.vary, x.Trip.Request.Header, x.Origin.Cookie())
	return bytes.Equal(x.variant, e.variant)
}

func (x *Exchange) spared(e *entry) bool { return x.Store.book.Keeps(&e.stamp, x.Host, x.Path, e.tags) }

// lookUp finds where the request's response belongs, and what is there.
func (x *Exchange) lookUp() {
	x.mark, x.key, x.entry, x.absence = x.Store.book.Mark(), x.url, nil, "uri-miss"
	if x.item, x.seen = x.Store.get(x.key); x.seen == nil || !x.spared(x.seen) {
		return
	}
	if !x.selects(x.seen) {
		if x.absence = "vary-miss"; !x.findSlot(x.seen.family, xxhash.Sum64(x.variant)) {
			return
		}
	}
	if x.absence = "request"; x.Policy.admits(&x.seen.Terms, x.authorized) {
		x.entry = x.seen
	}
}

// findSlot settles on the first slot that is free or has the request's variant, and reports
// whether it has. If others have them all, the last gives way.
func (x *Exchange) findSlot(family name, first uint64) bool {
	for i := range uint64(probes) {
		x.slot = appendSlot(x.slot[:0], family, first+i)
		x.key = x.slot
		if x.item, x.seen = x.Store.get(x.key); x.seen == nil {
			return false
		}
		if x.selects(x.seen) {
			return x.spared(x.seen)
		}
	}
	return false
}

// topicOf returns the topic of a fetch of this request's, for what is stored under key.
func (x *Exchange) topicOf(key []byte) topic {
	var h maphash.Hash
	h.SetSeed(x.Store.seed)
	_, _ = h.Write(key)
	_, _ = h.Write(x.scope)
	if x.authorized && !x.Policy.shareAuthorized {
		_ = h.WriteByte(1)
	}
	return topic(h.Sum64())
}

// invalidate deletes what an unsafe request may have changed, given the header of its response.
func (x *Exchange) invalidate(header message.Header) {
	_, query, _ := bytes.Cut(x.Trip.Request.Target, []byte("?"))
	x.listNames()
	x.forget(x.Path, query)
	for _, field := range [...]string{"Location", "Content-Location"} {
		if location := header.Find(field); len(location) > 0 {
			if target, ok := spec.Resolve(location, x.Host, x.Path); ok {
				path, query, _ := bytes.Cut(target, []byte("?"))
				x.forget(path, query)
			}
		}
	}
}

func (x *Exchange) forget(path, query []byte) {
	for _, secure := range [...]bool{false, true} {
		x.url = x.appendURL(x.url[:0], secure, path, query)
		x.Store.partition.Delete(x.url)
	}
}

package nameserver

import (
	"net/netip"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
)

// minimalAny is the data of the HINFO record that stands for all others, after RFC 8482.
const minimalAny = "\x07RFC8482\x00"

// responder turns queries into replies, and allocates nothing. One goroutine uses it.
type responder struct {
	*Server
	query query
	reply reply
	// name is the question's, and apex the offset in the reply at which the zone's part of it begins.
	name []byte
	apex int

	dice      *policy.Dice
	nameSpace [maxName]byte
	addresses [policy.MaxAddresses]netip.Addr
}

// overUDP returns the reply to a datagram, or nil. Now is by the limiter's clock.
func (r *responder) overUDP(buffer, packet []byte, source netip.Addr, now time.Duration) []byte {
	code, ok := r.respond(buffer, packet, source, min(len(packet)+maxGain, maxUDPReply))
	if !ok {
		return nil
	}
	if r.reply.hasRecords() && !r.limiter.allows(source, now) {
		r.counts.limited.Add(1)
		r.reply.truncate()
	}
	return r.reply.end(&r.query, code)
}

// overTCP returns the reply to a message of a connection, or nil.
func (r *responder) overTCP(buffer, packet []byte, source netip.Addr) []byte {
	r.dice = r.spareDice.Get().(*policy.Dice)
	defer r.spareDice.Put(r.dice)
	code, ok := r.respond(buffer, packet, source, maxTCPReply)
	if !ok {
		return nil
	}
	return r.reply.end(&r.query, code)
}

func (r *responder) respond(buffer, packet []byte, source netip.Addr, limit int) (rcode, bool) {
	if !r.query.read(packet) {
		r.counts.malformed.Add(1)
		return 0, false
	}
	r.reply.begin(buffer, &r.query, limit)
	code := r.judge()
	if code == noError {
		code = r.answer(source)
	}
	r.counts.replies[code].Add(1)
	return code, true
}

// judge returns noError for a question about the zone, and finds its name.
func (r *responder) judge() rcode {
	q := &r.query
	switch {
	case q.faulty:
		return formatError
	case q.version != 0:
		return badVersion
	case q.flags&opcodeBits != 0:
		return notImplemented
	case q.class != classInternet || q.kind == typeAXFR || q.kind == typeIXFR:
		return refused
	}
	if r.name = q.name(r.nameSpace[:0]); !Within(r.name, r.zone.domain) {
		return refused
	}
	r.apex = headerSize + len(r.name) - len(r.zone.domain)
	return noError
}

// answer writes the records. Every name in the zone exists, so none gets NXDOMAIN.
func (r *responder) answer(source netip.Addr) rcode {
	contents, whole := r.contents.Load(), true
	switch kind, atApex := r.query.kind, r.apex == headerSize; {
	case kind == typeA || kind == typeAAAA:
		if !r.writeAddresses(contents, source) {
			return serverFailure
		}
	case kind == typeTXT && contents == nil:
		return serverFailure
	case kind == typeTXT:
		whole = r.writeTexts(contents.Texts[string(r.name)])
	case kind == typeNS && atApex:
		whole = r.writeServers()
	case kind == typeSOA && atApex:
		whole = r.writeSOA(answers, steadyTTL)
	case kind == typeANY && r.reply.open(answers, headerSize, typeHINFO, steadyTTL, len(minimalAny)):
		r.reply.packet = append(r.reply.packet, minimalAny...)
	}
	if whole && !r.reply.hasRecords() {
		whole = r.writeSOA(authorities, r.zone.negativeTTL)
	}
	if r.reply.flag(flagAuthoritative); !whole {
		r.reply.truncate()
	}
	return noError
}

// writeAddresses reports whether the name's addresses are known.
func (r *responder) writeAddresses(contents *Contents, source netip.Addr) bool {
	ipv6 := r.query.kind == typeAAAA
	if i := slices.IndexFunc(r.zone.servers, func(s server) bool { return s.Name == string(r.name) }); i >= 0 {
		for _, address := range r.zone.servers[i].Addresses {
			if address.Is6() == ipv6 {
				r.reply.address(answers, headerSize, steadyTTL, address)
			}
		}
		return true
	}
	if contents == nil || contents.Plan == nil {
		return false
	}
	client, named := r.query.client()
	if !named {
		client = source
	}
	list, scope := contents.Plan.Answer(r.addresses[:0], policy.Question{Name: r.name, Client: client.Unmap(), IPv6: ipv6}, r.dice)
	for _, address := range list {
		r.reply.address(answers, headerSize, r.zone.ttl, address)
	}
	if named && len(list) > 0 && scope > 0 {
		r.reply.scope = uint8(min(scope+client.BitLen()-client.Unmap().BitLen(), client.BitLen()))
	}
	return true
}

// writeTexts reports whether all the records had room, as writeServers and writeSOA do.
func (r *responder) writeTexts(values []string) bool {
	const maxString = 255
	for _, value := range values {
		parts := max(1, (len(value)+maxString-1)/maxString)
		if !r.reply.open(answers, headerSize, typeTXT, textTTL, len(value)+parts) {
			return false
		}
		for i := range parts {
			r.reply.packet = appendLabel(r.reply.packet, value[i*maxString:min((i+1)*maxString, len(value))])
		}
	}
	return true
}

func (r *responder) writeServers() bool {
	for _, s := range r.zone.servers {
		if !r.reply.open(answers, r.apex, typeNS, steadyTTL, s.packed.size()) {
			return false
		}
		r.reply.packet = s.packed.appendTo(r.reply.packet, r.apex)
	}
	at := r.reply.questionEnd
	for _, s := range r.zone.servers {
		at += 2 + recordFields
		for _, address := range s.Addresses {
			r.reply.address(additionals, at, steadyTTL, address)
		}
		at += s.packed.size()
	}
	return true
}

func (r *responder) writeSOA(in section, ttl uint32) bool {
	z, first := r.zone, r.zone.servers[0].packed
	if !r.reply.open(in, r.apex, typeSOA, ttl, first.size()+z.hostmaster.size()+len(z.timers)) {
		return false
	}
	r.reply.packet = append(z.hostmaster.appendTo(first.appendTo(r.reply.packet, r.apex), r.apex), z.timers...)
	return true
}

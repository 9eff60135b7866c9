package acmetest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// KeyName is the name of the TSIG key that updates must be signed with, by HMAC-SHA256.
const KeyName = "acme-key."

// DNS is a name server on loopback, for UDP and TCP. It answers for every name and asks
// no other server but those given to Delegate. A name with no A record of its own has 127.0.0.1.
type DNS struct {
	// Addr is its address and port.
	Addr string
	// Secret is that of KeyName, in base64.
	Secret string

	servers []*dns.Server

	mu      sync.Mutex
	records map[string][]dns.RR
	failing map[string]int
	// delegated has the address of each zone that another server has.
	delegated map[string]string
}

// StartDNS starts a name server that takes RFC 2136 updates for these zones. A name in
// none of them belongs to the zone of its last two labels, which takes updates too.
func StartDNS(zones ...string) (*DNS, error) {
	stream, packets, err := listenOnBoth()
	if err != nil {
		return nil, err
	}
	d := &DNS{
		Addr: stream.Addr().String(), Secret: base64.StdEncoding.EncodeToString([]byte(rand.Text())),
		records: map[string][]dns.RR{}, failing: map[string]int{}, delegated: map[string]string{},
		servers: []*dns.Server{{Listener: stream}, {PacketConn: packets}},
	}
	for _, zone := range zones {
		d.add(authority(dns.CanonicalName(zone)))
	}
	for _, server := range d.servers {
		started := make(chan struct{})
		server.Handler, server.TsigSecret = dns.HandlerFunc(d.serve), map[string]string{KeyName: d.Secret}
		server.MsgAcceptFunc = func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept }
		server.NotifyStartedFunc = func() { close(started) }
		server.UDPSize = dns.DefaultMsgSize
		go func() { _ = server.ActivateAndServe() }()
		<-started
	}
	return d, nil
}

// listenOnBoth finds a port that is free for both TCP and UDP.
func listenOnBoth() (stream net.Listener, packets net.PacketConn, err error) {
	for range 20 {
		if stream, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		if packets, err = net.ListenPacket("udp", stream.Addr().String()); err == nil {
			break
		}
		_ = stream.Close()
	}
	return stream, packets, err
}

// Close stops the server.
func (d *DNS) Close() {
	for _, server := range d.servers {
		_ = server.Shutdown()
	}
}

// Set replaces a name's records of one type: Set("a.example", "CNAME", "b.example").
// Values are written as in a zone file, and none removes the records. It panics on a
// value that does not parse.
func (d *DNS) Set(name, kind string, values ...string) {
	name = dns.CanonicalName(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.remove(name, func(old dns.RR) bool { return old.Header().Rrtype == dns.StringToType[kind] })
	for _, value := range values {
		if kind == "TXT" {
			value = fmt.Sprintf("%q", value)
		}
		record, err := dns.NewRR(fmt.Sprintf("%s 0 IN %s %s", name, kind, value))
		if err != nil {
			panic(err)
		}
		d.add(record)
	}
}

// Fail answers every question about name with a code such as dns.RcodeNameError.
// Zero ends that.
func (d *DNS) Fail(name string, code int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failing[dns.CanonicalName(name)] = code
}

// Delegate has the server at an address on loopback asked about the names in a zone.
func (d *DNS) Delegate(zone, address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.delegated[dns.CanonicalName(zone)] = address
}

// refer completes a reply from the server of a name's zone, and reports whether there is one.
func (d *DNS) refer(reply *dns.Msg, name string, kind uint16) bool {
	for zone, address := range d.delegated {
		if !dns.IsSubDomain(zone, name) {
			continue
		}
		reply.Rcode = dns.RcodeServerFailure
		if answer, _, err := (&dns.Client{Net: "tcp"}).Exchange(new(dns.Msg).SetQuestion(name, kind), address); err == nil {
			reply.Rcode, reply.Answer, reply.Ns = answer.Rcode, append(reply.Answer, answer.Answer...), answer.Ns
		}
		return true
	}
	return false
}

// TXT returns the texts at a name.
func (d *DNS) TXT(name string) (texts []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, record := range d.find(dns.CanonicalName(name), dns.TypeTXT) {
		texts = append(texts, record.(*dns.TXT).Txt...)
	}
	return texts
}

func (d *DNS) serve(w dns.ResponseWriter, request *dns.Msg) {
	reply := new(dns.Msg).SetReply(request)
	reply.Authoritative, reply.RecursionAvailable = true, true
	signed := request.IsTsig() != nil && w.TsigStatus() == nil
	d.mu.Lock()
	switch {
	case len(request.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case request.Opcode != dns.OpcodeUpdate:
		d.answer(reply, request.Question[0])
	case signed:
		reply.Rcode = d.update(dns.CanonicalName(request.Question[0].Name), request.Ns)
	default:
		reply.Rcode = dns.RcodeNotAuth
	}
	d.mu.Unlock()
	if signed {
		reply.SetTsig(KeyName, request.IsTsig().Algorithm, 300, time.Now().Unix())
	}
	_ = w.WriteMsg(reply)
}

// answer follows CNAMEs, as a resolver would.
func (d *DNS) answer(reply *dns.Msg, question dns.Question) {
	name := dns.CanonicalName(question.Name)
	for range 8 {
		alias := d.find(name, dns.TypeCNAME)
		if len(alias) == 0 || question.Qtype == dns.TypeCNAME || d.failing[name] != 0 {
			break
		}
		reply.Answer = append(reply.Answer, alias[0])
		name = dns.CanonicalName(alias[0].(*dns.CNAME).Target)
	}
	if d.refer(reply, name, question.Qtype) {
		return
	}
	found, zone := d.find(name, question.Qtype), d.zoneOf(name)
	switch reply.Rcode = d.failing[name]; {
	case reply.Rcode != 0:
		reply.Ns = []dns.RR{zone}
	case len(found) > 0:
		reply.Answer = append(reply.Answer, found...)
	case question.Qtype == dns.TypeA:
		header := dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}
		reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: net.IPv4(127, 0, 0, 1)})
	case question.Qtype == dns.TypeSOA && zone.Header().Name == name:
		reply.Answer = append(reply.Answer, zone)
	default:
		reply.Ns = []dns.RR{zone}
	}
}

// update applies the changes of RFC 2136, section 2.5.
func (d *DNS) update(zone string, changes []dns.RR) int {
	for _, change := range changes {
		if d.zoneOf(dns.CanonicalName(change.Header().Name)).Header().Name != zone {
			return dns.RcodeNotZone
		}
	}
	for _, change := range changes {
		header := change.Header()
		class := header.Class
		header.Name, header.Class = dns.CanonicalName(header.Name), dns.ClassINET
		d.remove(header.Name, func(old dns.RR) bool {
			if class == dns.ClassANY {
				return header.Rrtype == dns.TypeANY || header.Rrtype == old.Header().Rrtype
			}
			return dns.IsDuplicate(old, change)
		})
		if class == dns.ClassINET {
			d.add(change)
		}
	}
	return dns.RcodeSuccess
}

// zoneOf returns the SOA record of the zone that holds name.
func (d *DNS) zoneOf(name string) dns.RR {
	starts := dns.Split(name)
	for _, start := range starts {
		if found := d.find(name[start:], dns.TypeSOA); len(found) > 0 {
			return found[0]
		}
	}
	if len(starts) > 2 {
		name = name[starts[len(starts)-2]:]
	}
	return authority(name)
}

func authority(zone string) dns.RR {
	header := dns.RR_Header{Name: zone, Rrtype: dns.TypeSOA, Class: dns.ClassINET}
	return &dns.SOA{Hdr: header, Ns: "ns.test.", Mbox: "hostmaster.test.", Serial: 1}
}

func (d *DNS) add(record dns.RR) {
	d.records[record.Header().Name] = append(d.records[record.Header().Name], record)
}

func (d *DNS) remove(name string, unwanted func(dns.RR) bool) {
	d.records[name] = slices.DeleteFunc(d.records[name], unwanted)
}

func (d *DNS) find(name string, kind uint16) (found []dns.RR) {
	for _, record := range d.records[name] {
		if record.Header().Rrtype == kind {
			found = append(found, dns.Copy(record))
		}
	}
	return found
}

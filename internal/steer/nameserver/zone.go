package nameserver

import (
	"encoding/binary"
	"net/netip"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/steer/policy"
)

// Times in seconds.
const (
	// steadyTTL is for what changes only with the server's flags.
	steadyTTL = 3600
	// textTTL lets no resolver show a CA the last order's challenge.
	textTTL = 1
	// maxNegativeTTL bounds how long a challenge or a family of addresses is believed absent.
	maxNegativeTTL = 5
)

// Zone is what does not change while a server runs. Its names are valid, in lower case and with no final dot.
type Zone struct {
	Domain string
	// TTL is that of nodes' addresses.
	TTL time.Duration
	// Servers has one item at least. The first is the SOA's.
	Servers []Host
	// Hostmaster is a mail address.
	Hostmaster string
}

// Host is one of a zone's name servers. Its addresses are used only if its name is in the zone.
type Host struct {
	Name      string
	Addresses []netip.Addr
}

// Contents are what does change.
type Contents struct {
	// Plan is nil while no node is known.
	Plan Plan
	// Texts has the values of TXT records, by name.
	Texts map[string][]string
}

// Plan is the part of a policy.Plan that answers.
type Plan interface {
	Answer(list []netip.Addr, q policy.Question, dice *policy.Dice) (_ []netip.Addr, scope int)
}

// Within reports whether a name is domain, or below it.
func Within[Text string | []byte](name Text, domain string) bool {
	below := len(name) - len(domain)
	return below >= 0 && string(name[below:]) == domain && (below == 0 || name[below-1] == '.')
}

// zone is a Zone, ready to be written.
type zone struct {
	domain           string
	ttl, negativeTTL uint32
	servers          []server
	hostmaster       packedName
	// timers are the numbers of the SOA.
	timers []byte
}

type server struct {
	Host
	packed packedName
}

func compile(z Zone) *zone {
	ttl := uint32(z.TTL / time.Second)
	compiled := &zone{domain: z.Domain, ttl: ttl, negativeTTL: min(ttl, maxNegativeTTL)}
	for _, host := range z.Servers {
		packed := packName(host.Name, z.Domain)
		if !packed.relative {
			host.Addresses = nil
		}
		compiled.servers = append(compiled.servers, server{host, packed})
	}
	mailbox, mailHost, _ := strings.Cut(z.Hostmaster, "@")
	compiled.hostmaster = packName(mailHost, z.Domain)
	compiled.hostmaster.labels = append(appendLabel(nil, mailbox), compiled.hostmaster.labels...)
	// Nothing copies the zone, so all servers give one serial, and usual times to refresh, retry and expire.
	for _, number := range []uint32{1, 7200, 1800, 1209600, compiled.negativeTTL} {
		compiled.timers = binary.BigEndian.AppendUint32(compiled.timers, number)
	}
	return compiled
}

// packedName is a name as packets have it. A relative one ends with a pointer to the zone's.
type packedName struct {
	labels   []byte
	relative bool
}

func packName(name, domain string) (packed packedName) {
	if packed.relative = Within(name, domain); packed.relative {
		name = strings.TrimSuffix(name, domain)
	}
	for label := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '.' }) {
		packed.labels = appendLabel(packed.labels, label)
	}
	return packed
}

func appendLabel(packet []byte, label string) []byte {
	return append(append(packet, byte(len(label))), label...)
}

func (n packedName) size() int {
	if n.relative {
		return len(n.labels) + 2
	}
	return len(n.labels) + 1
}

// appendTo writes the name in a packet that has the zone's at apex.
func (n packedName) appendTo(packet []byte, apex int) []byte {
	if packet = append(packet, n.labels...); n.relative {
		return appendPointer(packet, apex)
	}
	return append(packet, 0)
}

package image

import (
	"net/netip"
	"time"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// verifier reads every field of an image and panics at the first that is out of
// bounds or out of range. The FlatBuffers reader reports by panic too.
type verifier struct {
	tenant *fb.Tenant
	// budget counts down the tables visited. An honest image has fewer tables
	// than bytes; one whose offsets point at each other could have far more.
	budget int
}

func require(holds bool, what string) {
	if !holds {
		panic(what)
	}
}

func (v *verifier) each(count int, visit func(i int)) {
	v.budget -= count
	require(v.budget >= 0, "more tables than bytes")
	for i := range count {
		visit(i)
	}
}

func (v *verifier) verify() {
	t := v.tenant
	require(len(t.Name()) > 0, "no name")
	t.Version()
	t.Release()
	t.Restricted()
	t.Fault()
	t.RequestsPerSecond()
	t.Connections()
	t.Memory()
	t.Cache()
	t.Life()
	t.Lineage()
	v.rules()
	v.actions()
	v.signingKeys()
	v.tlsPolicies()
	v.firewalls()
	v.addressSets()
	v.egressLists()
	v.each(t.EgressLength(), func(i int) {
		_, err := netip.ParsePrefix(string(t.Egress(i)))
		require(err == nil, "an egress range that is none")
	})
	v.patterns(t.PatternsLength(), t.Patterns)
	v.each(t.DomainsLength(), v.domain)
	v.each(t.RoutesLength(), v.route)
	v.each(t.GroupsLength(), v.group)
	v.each(t.KeyPairsLength(), func(i int) {
		var pair fb.KeyPair
		t.KeyPairs(&pair, i)
		verifyKeyPair(&pair)
	})
}

func verifyKeyPair(pair *fb.KeyPair) {
	require(len(pair.ChainBytes()) > 0 && len(pair.KeyBytes()) > 0, "an empty key pair")
}

func (v *verifier) domain(index int) {
	var domain fb.Domain
	v.tenant.Domains(&domain, index)
	require(len(domain.Host()) > 0, "a domain with no host")
	v.each(domain.KeyPairsLength(), func(i int) {
		require(int(domain.KeyPairs(i)) < v.tenant.KeyPairsLength(), "a domain with no such key pair")
	})
	require(int(domain.TlsPolicy()) <= v.tenant.TlsPoliciesLength(), "a domain with no such TLS policy")
	v.patterns(domain.PatternsLength(), domain.Patterns)
}

func (v *verifier) patterns(count int, at func(*fb.Pattern, int) bool) {
	var pattern fb.Pattern
	v.each(count, func(i int) {
		at(&pattern, i)
		pattern.Wildcard()
		pattern.Http()
		pattern.Https()
		require(len(pattern.Path()) > 0, "a pattern with no path")
		require(int(pattern.Route()) < v.tenant.RoutesLength(), "a pattern with no such route")
	})
}

func (v *verifier) route(index int) {
	var route fb.Route
	v.tenant.Routes(&route, index)
	route.Name()
	route.OriginPath()
	route.MaxBody()
	route.HttpsRedirect()
	route.Fault()
	v.routeRules(&route)
	require(int(route.Firewall()) <= v.tenant.FirewallsLength(), "a route with no such firewall")
	v.cachePolicy(route.Cache(nil))
	v.compression(route.Compression(nil))
	v.signing(route.Signing(nil))
	group := int(route.Group())
	respond := route.Respond(nil)
	require(group < v.tenant.GroupsLength() && (group >= 0 || respond != nil || route.RuleSetsLength() > 0), "a route with no such origin group")
	if respond == nil {
		return
	}
	require(finalStatus(respond.Status()), "a status out of range")
	respond.BodyBytes()
	v.each(respond.HeadersLength(), func(i int) {
		var header fb.Header
		respond.Headers(&header, i)
		require(len(header.Name()) > 0, "a header with no name")
		header.Value()
	})
}

func (v *verifier) group(index int) {
	var group fb.Group
	v.tenant.Groups(&group, index)
	group.Name()
	group.LatencyBand()
	group.Affinity()
	group.IdleTimeout()
	group.Retries()
	require(group.Timeout() > 0 && group.ConnectTimeout() > 0, "a group with no timeout")
	require(group.OriginsLength() > 0, "a group with no origin")
	if probe := group.Probe(nil); probe != nil {
		require(len(probe.Path()) > 0 && len(probe.Method()) > 0, "an empty probe")
		require(time.Duration(probe.Interval()) >= time.Millisecond, "a probe with no interval")
		require(probe.Passes() <= probe.Samples() && probe.Samples() <= 32, "probe samples out of range")
	}
	v.each(group.OriginsLength(), func(i int) {
		var origin fb.Origin
		group.Origins(&origin, i)
		origin.Url()
		origin.Port()
		origin.Priority()
		origin.HostHeader()
		origin.Sni()
		origin.CaBytes()
		origin.Zone()
		require(len(origin.Host()) > 0 && origin.Weight() > 0, "an origin with no host or weight")
		require(origin.Scheme() <= fb.SchemeTunnel, "an unknown origin scheme")
		if client := origin.Client(nil); client != nil {
			verifyKeyPair(client)
		}
	})
}

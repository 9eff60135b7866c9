package image

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// sample sets every field of the schema.
func sample() *fb.TenantT {
	pair := &fb.KeyPairT{Chain: []byte("chain"), Key: []byte("key")}
	patterns := []*fb.PatternT{{Path: "/", Wildcard: true, Http: true, Https: true, Route: 1}}
	cache := &fb.CachePolicyT{
		IncludeNames: true, Names: []string{"v"}, Ttl: 1, DefaultTtl: 2, StaleWhileRevalidate: 3, StaleIfError: 4,
		ShareAuthorized: true, StripCookies: true, IgnoreClientDirectives: true,
	}
	compression := &fb.CompressionT{Codings: []string{"br"}, Types: []string{"text/*"}, MinSize: 1, MaxSize: 2}
	signing := &fb.SigningT{Keys: []uint32{0}, ExpiresName: "e", KeyIdName: "k", SignatureName: "s", InQuery: true, InHeader: true, InCookie: true}
	changes := []*fb.HeaderChangeT{{Verb: fb.HeaderVerbAdd, Name: "A", Value: "b"}}
	page := &fb.ErrorPageT{Statuses: []uint16{502}, ContentType: "text/html", Body: []byte("oh"), Origin: true}
	when := []*fb.ConditionT{{Field: 1, Name: "n", Operator: 1, Values: []string{"v"}, Length: 1, Transforms: []byte{1}, Negate: true, Size: 1}}
	return &fb.TenantT{
		Cache: 1, Life: 2, Lineage: 3, EdgeId: "id", Secret: []byte("secret"),
		Firewalls: []*fb.FirewallT{{
			Detect: true, FailOpen: true, Lists: []uint32{0}, Tuning: 1, ManagedAction: 2, BlockStatus: 406, BlockPage: page,
			Redirect: &fb.RedirectT{Status: 302}, ChallengeLifetime: 1, ChallengeDifficulty: 8,
		}},
		FirewallLists: []*fb.FirewallListT{{Rules: []*fb.FirewallRuleT{{Name: "all", When: when, Source: 1, Action: 3, Status: 429, Redirect: &fb.RedirectT{Status: 302},
			Rate: &fb.RateT{Limit: 1, Per: 1e9, By: []*fb.RateKeyT{{Field: 6, Name: "x-key"}}},
		}}}},

		Tunings: []*fb.ManagedT{{
			BodyLimit: 1, BlocksOversize: true, Responses: true, Paranoia: 2, LogParanoia: 3, Threshold: 7, Methods: []string{"GET"}, ContentTypes: []string{"text/*"},
			Overrides: []*fb.AdjustmentT{sampleAdjustment()}, Exclusions: []*fb.AdjustmentT{sampleAdjustment()},
		}},

		Actions: []*fb.ActionT{{Name: "split", OnRequest: true, OnResponse: true, Required: true, Timeout: 1e6, Versions: []*fb.ActionVersionT{
			{Name: "default", Code: "old"}, {Name: "canary", Code: "new", Header: "x-canary", Value: "1"},
		}}},
		Kv: []*fb.EntryT{{Name: "a", Value: "1"}, {Name: "b"}}, Secrets: []*fb.EntryT{{Name: "key", Value: "secret"}},

		AddressSets: []*fb.AddressSetT{{Name: "office", Compiled: []byte("set")}},

		EgressLists: &fb.EgressListsT{Allow: []string{"10.0.0.0/8"}, Deny: []string{"a.test"}, OperatorAllow: []string{"*:443"}, OperatorDeny: []string{"::1"}, OwnProbes: true},

		SigningKeys: []*fb.SigningKeyT{{Id: "one", Secret: []byte("secret")}},
		ErrorPages:  []*fb.ErrorPageT{page},
		TlsPolicies: []*fb.TLSPolicyT{{
			Hsts: "max-age=1", Terms: "terms", MinVersion: tls.VersionTLS13, CipherSuites: CipherSuites[:1],
			Clients: &fb.ClientCheckT{Needed: true, Enforced: true, Ca: []byte("ca"), Names: []string{"n"}, Revoked: make([]byte, len(Revocation{}))},
		}},
		RuleSets: []*fb.RuleSetT{{Name: "site", Rules: []*fb.RuleT{{
			When: when, Actions: []uint32{0},
			Name: "all", Stop: true, RequestHeaders: changes, ResponseHeaders: changes,
			Redirect:  &fb.RedirectT{Status: 301, Scheme: "https", Host: "h", Path: "/p", SetsQuery: true, Query: "q", Fragment: "f"},
			Reply:     &fb.ReplyT{Status: 200, Headers: []string{"A", "b"}, Body: []byte("ok")},
			Rewrite:   &fb.RewriteT{Source: "/a", Destination: "/b", Preserve: true, SetsQuery: true, Query: "q"},
			SetsCache: true, Cache: cache, SetsCompression: true, Compression: compression, SetsSigning: true, Signing: signing,
		}}}},
		Name: "shop", Version: 7, KeyPairs: []*fb.KeyPairT{pair}, Patterns: patterns,
		Release: "7.2", Restricted: true, Egress: []string{"10.0.0.0/8"}, Fault: "crash_later", Needs: []string{NeedsEgress},
		Domains: []*fb.DomainT{
			{Host: "*.a.test", KeyPairs: []uint32{0}, Patterns: patterns},
			{Host: "b.a.test", KeyPairs: []uint32{0}, Patterns: patterns, TlsPolicy: 1},
		},
		Routes: []*fb.RouteT{
			{Name: "ping", Group: -1, Respond: &fb.RespondT{Status: 200, Headers: []*fb.HeaderT{{Name: "A", Value: "b"}}, Body: []byte("pong")}, RuleSets: []uint32{0}},
			{Name: "rest", OriginPath: "/v1", MaxBody: 9, Firewall: 1, HttpsRedirect: true, RuleSets: []uint32{0}, Cache: cache, Compression: compression, Signing: signing},
		},
		Groups: []*fb.GroupT{{
			Name: "web", LatencyBand: 1, Affinity: true, Timeout: 2, ConnectTimeout: 3, IdleTimeout: 4, Retries: 5,
			Probe: &fb.ProbeT{Path: "/up", Method: "GET", Interval: 1e9, Samples: 4, Passes: 3},
			Origins: []*fb.OriginT{{
				Url: "https://o.test:443", Scheme: fb.SchemeHTTPS, Host: "o.test", Port: 443, Priority: 1, Weight: 50,
				HostHeader: "h.test", Sni: "s.test", Ca: []byte("ca"), Client: pair, Zone: "z",
			}},
		}},
	}
}

func TestRoundTrip(t *testing.T) {
	img, err := Open(Encode(sample()))
	testkit.Check(t, err)
	if got := img.UnPack(); !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v", got)
	}
	if got := img.Hosts(); !slices.Equal(got, []string{"*.a.test", "b.a.test"}) {
		t.Errorf("the hosts are %v", got)
	}
	for host, want := range map[string]int{"b.a.test": 1, "c.a.test": 0, "a.test": -1, "c.b.a.test": -1, ".a.test": -1, "": -1} {
		if got := img.FindDomain([]byte(host), new(fb.Domain)); got != want {
			t.Errorf("%q is domain %d, want %d", host, got, want)
		}
	}
}

func TestAnyDamageIsRefused(t *testing.T) {
	data := Encode(sample())
	for i := range data {
		if _, err := Open(data[:i]); err == nil {
			t.Errorf("the first %d bytes open", i)
		}
		for bit := range 8 {
			damaged := bytes.Clone(data)
			damaged[i] ^= 1 << bit
			if _, err := Open(damaged); err == nil {
				t.Errorf("it opens with bit %d of byte %d flipped", bit, i)
			}
		}
	}
	binary.LittleEndian.PutUint32(data[len(magic):], Format+1)
	if _, err := Open(data); err == nil || !strings.Contains(err.Error(), "has format") {
		t.Errorf("a later format: %v", err)
	}
}

func TestAnImageThatNeedsALaterFeatureIsRefused(t *testing.T) {
	tenant := sample()
	tenant.Needs = append(tenant.Needs, "teleport")
	if _, err := Open(Encode(tenant)); !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), `"teleport"`) {
		t.Errorf("got %v", err)
	}
	// Releases that know nothing of needs read format 1 alone.
	for format, needs := range map[uint32][]string{1: nil, 2: features} {
		tenant.Needs = needs
		if got := binary.LittleEndian.Uint32(Encode(tenant)[len(magic):]); got != format {
			t.Errorf("with the needs %v the format is %d", needs, got)
		}
	}
}

func TestSenselessImagesAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*fb.TenantT){
		"no name":                func(s *fb.TenantT) { s.Name = "" },
		"egress range":           func(s *fb.TenantT) { s.Egress[0] = "10.0.0.0" },
		"no such key pair":       func(s *fb.TenantT) { s.KeyPairs = nil },
		"no such route":          func(s *fb.TenantT) { s.Routes = s.Routes[:1] },
		"no such origin group":   func(s *fb.TenantT) { s.Routes[0].Respond, s.Routes[0].RuleSets = nil, nil },
		"no such rule set":       func(s *fb.TenantT) { s.RuleSets = nil },
		"no such TLS policy":     func(s *fb.TenantT) { s.TlsPolicies = nil },
		"no such action":         func(s *fb.TenantT) { s.Actions = nil },
		"with no script":         func(s *fb.TenantT) { s.Actions[0].Versions = nil },
		"does not fit its place": func(s *fb.TenantT) { slices.Reverse(s.Actions[0].Versions) },
		"names out of order":     func(s *fb.TenantT) { slices.Reverse(s.Kv) },
		"with no key":            func(s *fb.TenantT) { s.SigningKeys = nil },
		"status out of range":    func(s *fb.TenantT) { s.Routes[0].Respond.Status = 101 },
		"no origin":              func(s *fb.TenantT) { s.Groups[0].Origins = nil },
		"no timeout":             func(s *fb.TenantT) { s.Groups[0].Timeout = 0 },
		"samples out of range":   func(s *fb.TenantT) { s.Groups[0].Probe.Samples = 33 },
		"unknown origin scheme":  func(s *fb.TenantT) { s.Groups[0].Origins[0].Scheme = 9 },
	} {
		tenant := sample()
		spoil(tenant)
		if _, err := Open(Encode(tenant)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// readAll gives body a right checksum and, if Open accepts it, reads every field
// and follows every index. It reports by panic.
func readAll(body []byte) (accepted bool) {
	img, err := Open(seal(body, Format))
	if err != nil {
		return false
	}
	for _, host := range img.Hosts() {
		img.FindDomain([]byte(host), new(fb.Domain))
	}
	img.Granted()
	tenant := img.UnPack()
	patterns := tenant.Patterns
	for _, domain := range tenant.Domains {
		patterns = append(patterns, domain.Patterns...)
		for _, index := range domain.KeyPairs {
			_ = tenant.KeyPairs[index]
		}
	}
	for _, pattern := range patterns {
		route := tenant.Routes[pattern.Route]
		for _, index := range route.RuleSets {
			_ = tenant.RuleSets[index]
		}
		if route.Group >= 0 {
			_ = tenant.Groups[route.Group].Origins[0]
		} else if len(route.RuleSets) == 0 {
			_ = *route.Respond
		}
	}
	return true
}

func TestWhatOpensCanBeRead(t *testing.T) {
	body, outcomes := Encode(sample())[headerSize:], map[bool]int{}
	for i := range body {
		for _, value := range []byte{0, 1, 4, 0x7f, 0x80, 0xff, body[i] + 4, body[i] - 4} {
			damaged := bytes.Clone(body)
			damaged[i] = value
			outcomes[readAll(damaged)]++
		}
	}
	if len(outcomes) != 2 {
		t.Errorf("accepted or not: %v", outcomes)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(Encode(sample())[headerSize:])
	f.Add(Encode(&fb.TenantT{Name: "a", Needs: features})[headerSize:])
	f.Fuzz(func(_ *testing.T, body []byte) { readAll(body) })
}

func sampleAdjustment() *fb.AdjustmentT {
	return &fb.AdjustmentT{
		Ranges: []int32{1, 2}, Tags: []string{"t"}, Action: 1, Field: 1, Comparison: 1, Names: []string{"q"},
		When: []*fb.ConditionT{{Values: []string{"/"}, Transforms: []byte{0}}},
	}
}

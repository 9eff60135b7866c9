package translate

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	day            = 24 * time.Hour
	defaultHSTSAge = 365 * day
	maxHSTSAge     = 36500 * day
)

// tlsTranslation is the state of one document's TLS policies.
type tlsTranslation struct {
	*translation
	// numbers has, by their header and terms, the policies that the image holds.
	numbers map[[2]string]uint32
	trusts  map[[2]string]*trust // by the text of their CAs and CRLs
}

// tlsPolicies gives each domain its own policy, or else the tenant's. A host that is
// listed again may have its policy on either entry.
func (t *translation) tlsPolicies(d *tenant.Document) {
	if d.TLS == nil && !slices.ContainsFunc(d.Domains, func(domain tenant.Domain) bool { return domain.TLS != nil }) {
		return
	}
	p := tlsTranslation{t, map[[2]string]uint32{}, map[[2]string]*trust{}}
	own := map[*fb.DomainT]bool{}
	for i, written := range d.Domains {
		if written.TLS == nil || t.exhausted() {
			continue
		}
		path := tenant.IndexPath("domains", i) + ".tls"
		number := p.number(p.policy(path, written.TLS))
		host, _ := tenant.CanonicalHost(written.Host)
		if domain := t.hosts[host]; own[domain] && domain.TlsPolicy != number {
			t.fail(path, "the host %q is listed again with another TLS policy; keep one", host)
		} else if domain != nil {
			own[domain], domain.TlsPolicy = true, number
		}
	}
	if d.TLS == nil {
		return
	}
	usual := p.policy("tls", d.TLS)
	for _, domain := range t.out.Domains {
		if !own[domain] {
			domain.TlsPolicy = p.number(usual)
		}
	}
}

// number returns what a domain holds for a policy, adding that to the image if it is new.
func (t *tlsTranslation) number(policy *fb.TLSPolicyT) uint32 {
	key := [2]string{policy.Hsts, policy.Terms}
	if t.numbers[key] == 0 && key != [2]string{} {
		t.out.TlsPolicies = append(t.out.TlsPolicies, policy)
		t.numbers[key] = uint32(len(t.out.TlsPolicies))
		t.need(image.NeedsTLSPolicy)
		t.grow(len(policy.Hsts) + len(policy.Terms))
		if clients := policy.Clients; clients != nil {
			t.grow(len(clients.Ca) + len(clients.Revoked))
			for _, name := range clients.Names {
				t.size += len(name) + 12
			}
		}
	}
	return t.numbers[key]
}

func (t *tlsTranslation) policy(path string, written *tenant.TLSPolicy) *fb.TLSPolicyT {
	policy := &fb.TLSPolicyT{
		Hsts:         t.hsts(path+".hsts", written.HSTS),
		MinVersion:   t.minVersion(path+".min_version", written.MinVersion),
		CipherSuites: t.cipherSuites(path+".cipher_suites", written.CipherSuites),
	}
	if policy.MinVersion == tls.VersionTLS13 {
		policy.CipherSuites = nil
	}
	var clients string
	if written.ClientCertificates != nil {
		policy.Clients, clients = t.clientCheck(path+".client_certificates", written.ClientCertificates)
	}
	if policy.MinVersion != 0 || policy.CipherSuites != nil || policy.Clients != nil {
		sum := sha256.Sum256(fmt.Append(nil, policy.MinVersion, policy.CipherSuites, clients))
		policy.Terms = hex.EncodeToString(sum[:])
	}
	return policy
}

// minVersion takes other servers' spellings too, such as TLSv1.3 and TLS13.
func (t *tlsTranslation) minVersion(path, written string) uint16 {
	switch strings.NewReplacer("tls", "", "v", "", ".", "", "_", "", " ", "").Replace(strings.ToLower(written)) {
	case "", "12":
	case "13":
		return tls.VersionTLS13
	case "1", "10", "11":
		t.fail(path, "the edge does not speak TLS before 1.2; use 1.2 or 1.3")
	default:
		t.fail(path, "%s is not a TLS version; use 1.2 or 1.3", tenant.Quote(written))
	}
	return 0
}

// cipherSuites returns nil for the default. Names of TLS 1.3's suites, which are always
// on, may stand beside others.
func (t *tlsTranslation) cipherSuites(path string, written []string) (suites []uint16) {
	problems := len(t.problems)
	for i, name := range written {
		named := func(id uint16) bool { return suiteKey(tls.CipherSuiteName(id)) == suiteKey(name) }
		if at := slices.IndexFunc(image.CipherSuites, named); at >= 0 {
			suites = append(suites, image.CipherSuites[at])
		} else if !named(tls.TLS_AES_128_GCM_SHA256) && !named(tls.TLS_AES_256_GCM_SHA384) && !named(tls.TLS_CHACHA20_POLY1305_SHA256) {
			t.fail(tenant.IndexPath(path, i), "the edge has no cipher suite %s; use those with ECDHE and AES-GCM or ChaCha20, such as TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", tenant.Quote(name))
		}
	}
	if len(written) > 0 && len(suites) == 0 && len(t.problems) == problems {
		t.fail(path, "the suites of TLS 1.3 are always on, and the list has none of TLS 1.2; add one, or remove the list and set min_version to 1.3")
	}
	slices.Sort(suites)
	if suites = slices.Compact(suites); len(suites) == len(image.CipherSuites) {
		return nil
	}
	return suites
}

// suiteKey is what a suite's IANA and OpenSSL names have in common.
func suiteKey(name string) string {
	name = strings.ToUpper(name)
	for _, noise := range []string{"-", "_", "TLS", "WITH"} {
		name = strings.ReplaceAll(name, noise, "")
	}
	return strings.Replace(name, "POLY1305SHA256", "POLY1305", 1)
}

func (t *tlsTranslation) hsts(path string, written *tenant.HSTS) string {
	if written == nil {
		return ""
	}
	age, ok := parseHSTSAge(written.MaxAge)
	if !ok {
		t.fail(path+".max_age", "max_age cannot be %s; write a number of seconds, or a duration such as 24h or 180d, of 100 years at most", tenant.Quote(written.MaxAge))
	}
	if written.Enabled != nil && !*written.Enabled {
		return ""
	}
	header := fmt.Sprintf("max-age=%d", age/time.Second)
	if written.IncludeSubdomains {
		header += "; includeSubDomains"
	}
	if written.Preload {
		header += "; preload"
	}
	return header
}

func parseHSTSAge(text string) (time.Duration, bool) {
	if text == "" {
		return defaultHSTSAge, true
	}
	unit := time.Second
	number, inDays := strings.CutSuffix(text, "d")
	if inDays {
		unit = day
	}
	if count, err := strconv.ParseFloat(number, 64); err == nil {
		return time.Duration(count) * unit, count >= 0 && count <= float64(maxHSTSAge/unit) && count == float64(int64(count))
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0 && age <= maxHSTSAge
}

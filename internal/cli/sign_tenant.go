package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/edge/signed"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// tenantSigner finds, in the tenant files at paths, how the URL's route wants it signed.
func tenantSigner(con *console, paths []string, link signable, keyID string) (signer, error) {
	img, err := imageServing(con, paths, link.host)
	if err != nil {
		return signer{}, err
	}
	settings := signingFor(img, link)
	if img.SigningKeysLength() == 0 {
		return signer{}, fmt.Errorf("tenant %q has no keys; add signing_keys to it, and signed_urls to a route", img.Name())
	}
	if settings == nil {
		con.warnf("bulkhead: warning: no route of tenant %q asks for a signature on this URL", img.Name())
		return anyKeySigner(img, keyID)
	}
	policy, err := signed.NewPolicy(&img.Tenant, settings)
	if err != nil {
		return signer{}, err
	}
	key, err := chooseKey(slices.Collect(policy.Keys), keyID, "the URL's route")
	return signer{key, policy.Names(), policy.InQuery()}, err
}

func anyKeySigner(img *image.Image, keyID string) (signer, error) {
	keys := make([]signed.Key, img.SigningKeysLength())
	for i := range keys {
		var key fb.SigningKey
		img.SigningKeys(&key, i)
		keys[i] = signed.Key{ID: key.Id(), Secret: key.SecretBytes()}
	}
	key, err := chooseKey(keys, keyID, "the tenant")
	return defaultSigner(key), err
}

func chooseKey(keys []signed.Key, id, owner string) (signed.Key, error) {
	var ids []string
	for _, key := range keys {
		if id == "" || id == string(key.ID) {
			return key, nil
		}
		ids = append(ids, string(key.ID))
	}
	return signed.Key{}, fmt.Errorf("%s has no key %q; use one of %s", owner, id, strings.Join(ids, ", "))
}

// imageServing translates the tenant that has host, exactly or else by a wildcard.
func imageServing(con *console, paths []string, host string) (*image.Image, error) {
	s, err := readSource(con, paths)
	if err != nil {
		return nil, err
	}
	wildcard, _ := image.AppendWildcard(nil, []byte(host))
	owner := s.having(host)
	if owner == nil {
		owner = s.having(string(wildcard))
	}
	if owner == nil {
		s.print(con) // it may be in a file that has errors
		return nil, fmt.Errorf("no tenant in %s has the host %s; check the URL, or name the tenant's file", strings.Join(paths, ", "), host)
	}
	d := &owner.Document
	if d.From != "" {
		index := slices.IndexFunc(s.templates, func(p *tenant.Parsed) bool { return p.Document.Template == d.From })
		if index < 0 {
			return nil, fmt.Errorf("tenant %q takes from template %q, which is not among these files; add its file with another --file", d.Name, d.From)
		}
		d = d.Inherit(&s.templates[index].Document)
	}
	if problems := translate.Check(d); len(problems) > 0 {
		s.fail(owner, problems...)
		s.print(con)
		return nil, errReported
	}
	data, err := translate.Image(d, translate.Inputs{})
	if err != nil {
		return nil, err
	}
	return image.Open(data)
}

func (s *source) having(host string) *tenant.Parsed {
	for _, parsed := range s.tenants {
		for _, domain := range parsed.Document.Domains {
			if own, err := tenant.CanonicalHost(domain.Host); err == nil && own == host {
				return parsed
			}
		}
	}
	return nil
}

// signingFor returns the settings of the URL's route, as the rules that hold for a plain
// GET of it leave them. Where that asks for none, they are those of any rule that would.
func signingFor(img *image.Image, link signable) *fb.Signing {
	var domain fb.Domain
	img.FindDomain([]byte(link.host), &domain)
	path, _, _ := strings.Cut(link.target, "?")
	found, ok := route.Find(img, &domain, []byte(route.Normalise(path)), link.secure)
	if !ok {
		return nil
	}
	var r fb.Route
	img.Routes(&r, found.Route)
	settings, possible := r.Signing(nil), r.Signing(nil)
	subject := match.Subject{Request: match.Request{
		Method: []byte("GET"), Target: []byte(link.target), Host: []byte(link.host), Secure: link.secure,
	}}
	var set fb.RuleSet
	var rule fb.Rule
	for i := range r.RuleSetsLength() {
		img.RuleSets(&set, int(r.RuleSets(i)))
		for j := range set.RulesLength() {
			set.Rules(&rule, j)
			possible = cmp.Or(possible, rule.Signing(nil))
			var program match.Program
			if test, err := program.Add(rule.WhenLength(), rule.When); err != nil || !program.Holds(test, &subject) {
				continue
			}
			if rule.SetsSigning() {
				settings = rule.Signing(nil)
			}
			if rule.Stop() {
				return cmp.Or(settings, possible)
			}
		}
	}
	return cmp.Or(settings, possible)
}

package frontdoor

import (
	"net/http"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// domain is a custom domain, or the host that stands for an endpoint's own.
type domain struct {
	tenant.Domain
	// guard turns away the clients that TLS cannot, while it has no CA.
	guard   *tenant.Rule
	binding *binding
}

// serve adds to the tenant the host of a custom domain, or else the tenant's own
// host. It returns nil if another tenant has that.
func (d *draft) serve(source *resource) *domain {
	d.use(source)
	host := d.im.domain(source, d.Name)
	if owner := d.im.hostOwners[host.Host]; owner != nil && owner != d {
		if source.kind != domainType {
			d.im.refuse("endpoint."+d.Name, host.Host+" is already a host of tenant "+owner.Name+"; give each endpoint its own")
			return d.addHost(host)
		}
		d.source.note(Lost, source.pos, "loses %s: tenant %s has it, and a host belongs to one tenant", host.Host, owner.Name)
		return nil
	}
	if host.binding == nil {
		host.binding = d.im.bindingOf(source, host.Host)
	}
	if b := host.binding; b != nil {
		if d.use(b.by); b.policy.declared == nil {
			if host.binding = nil; d.byHost[host.Host] == nil {
				d.im.unguarded = append(d.im.unguarded, host.Host)
			}
		}
	}
	if known := d.byHost[host.Host]; known != nil {
		if known != host {
			source.note(Security, source.pos, "has the host of another domain, whose TLS settings and WAF policy hold for both")
		}
		return known
	}
	return d.addHost(host)
}

func (d *draft) addHost(host *domain) *domain {
	d.im.hostOwners[host.Host], d.byHost[host.Host] = d, host
	d.hosts, d.Domains = append(d.hosts, host), append(d.Domains, host.Domain)
	if host.guard != nil {
		d.guards = append(d.guards, *host.guard)
	}
	return host
}

func (im *importer) domain(r *resource, tenantName string) *domain {
	out := im.domains[r]
	if out != nil {
		return out
	}
	out = new(domain)
	if im.domains[r] = out; r.kind != domainType {
		out.Host = im.ownHost(tenantName)
		return out
	}
	out.Host = im.customHost(r)
	r.properties.ignore("azureDnsZone", "preValidatedCustomDomainResourceId") // these prove ownership to Azure
	policy := tlsPolicy(r.properties.get("tlsSettings"))
	if mutual := r.properties.get("mtlsSettings"); mutual.present() {
		policy.ClientCertificates, out.guard = clientCertificates(mutual, out.Host)
	}
	if policy.MinVersion != "" || policy.CipherSuites != nil || policy.ClientCertificates != nil {
		out.TLS = &policy
	}
	return out
}

// ownHost stands for a name under azurefd.net, which cannot leave Azure.
func (im *importer) ownHost(tenantName string) string {
	if host := im.givenHost("endpoint."+tenantName, tenantName+".hostName", "endpoint.*"); host != "" {
		return host
	}
	host := hostLabel(tenantName) + ".localhost"
	for im.hostOwners[host] != nil {
		host = "other." + host
	}
	im.redirections = append(im.redirections, Setting{"endpoint." + tenantName, "HOST", "now " + host})
	return host
}

func (im *importer) givenHost(names ...string) string {
	name, value := im.setting(names...)
	host, err := tenant.CanonicalHost(value)
	if name != "" && err != nil {
		im.refuse(name, err.Error())
	}
	return host
}

func (im *importer) customHost(r *resource) string {
	name, written := "domain."+r.name, r.properties.get("hostName")
	if host := im.givenHost(name); host != "" {
		written.skip()
		return host
	}
	host, err := tenant.CanonicalHost(written.host())
	switch {
	case err == nil:
		im.redirections = append(im.redirections, Setting{name, "HOST", "now " + host})
		return host
	case r.declared == nil:
		r.lacks(Setting{name, "HOST", r.String() + ", which is not in the template"})
	default:
		r.lacks(Setting{name, "HOST", r.String() + ": " + err.Error()})
	}
	return hostLabel(r.name) + placeholderDomain
}

func tlsPolicy(p *property) (policy tenant.TLSPolicy) {
	p.ignore("secret")
	if kind := p.get("certificateType"); kind.choice("ManagedCertificate", "AzureFirstPartyManagedCertificate", "CustomerCertificate") == "CustomerCertificate" {
		kind.note(Lost, "loses its certificate, which is in Key Vault; give it \"cert\" and \"key\", or let ACME issue one")
	}
	version, set := p.get("minimumTlsVersion"), p.get("cipherSuiteSetType")
	switch version.choice("TLS12", "TLS13", "TLS10") {
	case "TLS13":
		policy.MinVersion = "1.3"
	case "TLS10":
		version.note(Differs, "takes TLS 1.2 and later, and no longer 1.0 or 1.1")
	}
	custom := p.get("customizedCipherSuiteSet")
	switch set.choice("TLS12_2023", "TLS12_2022", "TLS10_2019", "Customized") {
	case "Customized":
		if suites := cipherSuites(custom); policy.MinVersion == "" {
			policy.CipherSuites = suites
		}
	case "TLS12_2022", "TLS10_2019":
		set.note(Differs, "takes no CBC or DHE cipher suite, and no TLS before 1.2")
	}
	custom.skip()
	return policy
}

// cipherSuites lists each for both kinds of key, since managed certificates are ECDSA here.
func cipherSuites(p *property) (suites []string) {
	for _, item := range p.get("cipherSuiteSetForTls12").each() {
		cipher, _ := strings.CutPrefix(strings.ToUpper(strings.ReplaceAll(item.word(), "_", "-")), "ECDHE-RSA-")
		if cipher != "AES128-GCM-SHA256" && cipher != "AES256-GCM-SHA384" {
			item.note(Differs, "does not offer the cipher suite %s", item.value)
		} else if !slices.Contains(suites, "ECDHE-RSA-"+cipher) {
			suites = append(suites, "ECDHE-ECDSA-"+cipher, "ECDHE-RSA-"+cipher)
		}
	}
	if newer := p.get("cipherSuiteSetForTls13"); len(newer.list()) == 1 {
		newer.note(Differs, "offers every cipher suite of TLS 1.3")
	}
	return suites
}

// clientCertificates fails closed. The CAs are in Key Vault, and without them
// no certificate verifies, so the guard refuses whoever needs one that does.
func clientCertificates(p *property, host string) (*tenant.ClientCertificates, *tenant.Rule) {
	p.ignore("secrets", "certificateRevocationCheck")
	p.note(Differs, "tells origins of a client's certificate in Client-Cert, and not in X-Azure-ClientCertificate")
	out := &tenant.ClientCertificates{Mode: "required_unverified"}
	unverified := tenant.Condition{Field: "header", Name: "X-Forwarded-Client-Cert-Verified", Equals: []string{"true"}, Not: true}
	switch p.get("scenario").choice("ClientCertificateRequiredAndValidated", "ClientCertificateValidatedIfPresented",
		"ClientCertificateRequiredAndOriginValidates", "CompleteMtlsPassthroughToOrigin") {
	case "ClientCertificateRequiredAndOriginValidates":
		return out, nil
	case "CompleteMtlsPassthroughToOrigin":
		return &tenant.ClientCertificates{Mode: "passthrough"}, nil
	case "ClientCertificateValidatedIfPresented":
		out.Mode, unverified.Equals, unverified.Not = "passthrough", []string{"false"}, false
	}
	var allowed []string
	for _, item := range p.get("allowedFqdns").each() {
		allowed = append(allowed, item.host())
	}
	fix := `"ca"`
	if allowed != nil {
		fix += ` and "names: [` + strings.Join(allowed, ", ") + `]"`
	}
	p.note(Security, "refuses every client certificate until its client_certificates has %s, since the CAs are in Key Vault; no OCSP is asked, so revoke with \"crl\"", fix)
	here := tenant.Condition{Field: "host", Wildcard: []string{host}}
	return out, &tenant.Rule{Name: "unverified-client", When: []tenant.Condition{here, unverified}, Then: answer(http.StatusForbidden)}
}

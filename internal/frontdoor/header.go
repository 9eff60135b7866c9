package frontdoor

import (
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// headerSet names the rules that stand in for what Front Door does to every request's headers.
const headerSet = "front-door"

// Origins trust these headers because Front Door writes them, and lets no client do so.
var (
	ownHeaders         = strings.Fields("X-Azure-FDID X-Azure-Ref X-Azure-RequestChain X-Azure-JA4-Fingerprint X-FD-HealthProbe")
	certificateHeaders = strings.Fields(`X-Azure-ClientCertificate X-Azure-ClientCertVerify X-Azure-ClientCertSubject X-Azure-ClientCertIssuer
		X-Azure-ClientCertSerial X-Azure-ClientCertFingerprint X-Azure-ClientCertStartDate X-Azure-ClientCertEndDate`)
)

// headerRules write those of Front Door's headers that the edge can, and delete the rest.
func (d *draft) headerRules() []tenant.Rule {
	then := []tenant.Action{
		{RequestHeader: &tenant.HeaderChange{Set: "X-Azure-ClientIP", Value: new("{client_ip}")}},
		{RequestHeader: &tenant.HeaderChange{Set: "X-Azure-SocketIP", Value: new("{socket_ip}")}},
	}
	deleted := ownHeaders
	if slices.ContainsFunc(d.hosts, func(host *domain) bool { return host.TLS != nil && host.TLS.ClientCertificates != nil }) {
		deleted = slices.Concat(deleted, certificateHeaders)
	}
	for _, name := range deleted {
		then = append(then, tenant.Action{RequestHeader: &tenant.HeaderChange{Delete: name}})
	}
	return []tenant.Rule{{Name: "headers", Then: then}}
}

// noteOwnHeader is for a condition on a header, which sees what the client sent.
func noteOwnHeader(selector *property, name string) {
	if lower := strings.ToLower(name); strings.HasPrefix(lower, "x-azure-") || strings.HasPrefix(lower, "x-fd-") {
		selector.note(Security, "tests the header %s, which here is whatever the client sends", tenant.Quote(name))
	}
}

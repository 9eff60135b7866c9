package console

import (
	"context"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const listedDomains = 50

type domainList struct {
	documentHead
	Items []domainRow
	Next  string
}

type domainRow struct{ wire.Domain }

// Pending reports whether the domain awaits proof of ownership.
func (d domainRow) Pending() bool { return d.Certificate.State == wire.CertificatePending }

// Stuck reports whether a retry could move the domain on.
func (d domainRow) Stuck() bool {
	switch c := d.Certificate; c.State {
	case wire.CertificatePending, wire.CertificateWaiting, wire.CertificateFailed:
		return true
	default:
		return c.LastError != "" && !c.NextAttempt.IsZero()
	}
}

func (v *visit) domains(filter wire.DomainFilter, after string, limit int) (domainList, error) {
	found, err := v.api.ListDomains(v.ctx, filter, after, limit)
	if err != nil {
		return domainList{}, err
	}
	list := domainList{documentHead: v.document, Next: found.Next}
	for _, domain := range found.Items {
		list.Items = append(list.Items, domainRow{domain})
	}
	return list, nil
}

func (c *Console) domainRoutes() {
	c.tab(wire.KindTenant, "domains", page{view: "domains", title: "Domains", every: documentEvery, load: func(v *visit) (any, error) {
		query := v.r.URL.Query()
		return v.domains(wire.DomainFilter{Tenant: v.document.Name, Trouble: query.Has("trouble")}, query.Get("after"), listedDomains)
	}})
	c.domainAction("retry", "Tried %s again.", (*wire.Client).RetryDomain)
	c.domainAction("approve", "Approved %s, with no proof.", (*wire.Client).ApproveDomain)
}

func (c *Console) domainAction(verb, notice string, call func(*wire.Client, context.Context, string, string) (*wire.Domain, error)) {
	c.post(tabPattern(wire.KindTenant, "domains/"+verb), maxFormBytes, func(v *visit) error {
		name := v.r.PathValue("name")
		domain, err := call(v.api, v.ctx, v.r.PostFormValue("host"), name)
		if err != nil {
			return err
		}
		return v.done(tenantPath(name)+"/domains?"+v.r.PostFormValue("query"), fmt.Sprintf(notice, domain.Host))
	})
}

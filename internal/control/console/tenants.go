package console

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	listedDocuments = 50
	// listedHosts is how many of a tenant's domains its row shows.
	listedHosts = 3
)

func (c *Console) tenantRoutes() {
	for kind, title := range map[wire.Kind]string{wire.KindTenant: "Tenants", wire.KindTemplate: "Templates"} {
		c.page(listPath(kind), page{
			view: "tenants", title: title, section: "tenants", scripts: []string{"search.js"},
			load: func(v *visit) (any, error) { return v.findDocuments(kind) },
		})
		c.overviewRoutes(kind)
		c.editorRoutes(kind)
		c.historyRoutes(kind)
	}
	c.domainRoutes()
	c.actionLogRoutes()
	c.purgeRoutes()
}

// documentList is a page of tenants or templates, perhaps of a search.
type documentList struct {
	Kind wire.Kind
	Text string
	Rows []documentRow
	// More is the address of the next page, and Short says that time ended this one.
	More  string
	Short bool
}

// PageSize is how many rows the browser gathers before it waits to be asked for more.
func (documentList) PageSize() int { return listedDocuments }

type documentRow struct {
	wire.TenantSummary
	Path string
	// Others counts the domains that have been cut from the summary.
	Others int
	// Incident is the ID of an open one.
	Incident string
}

func (v *visit) findDocuments(kind wire.Kind) (*documentList, error) {
	query := v.r.URL.Query()
	list := &documentList{Kind: kind, Text: strings.TrimSpace(query.Get("q"))}
	found, err := v.api.Search(v.ctx, kind, list.Text, query.Get("after"), listedDocuments)
	if err != nil {
		return nil, err
	}
	if found.Next != "" {
		list.More = listPath(kind) + "?" + url.Values{"q": {list.Text}, "after": {found.Next}}.Encode()
		list.Short = len(found.Items) < listedDocuments
	}
	var troubled map[string]string
	if kind == wire.KindTenant && len(found.Items) > 0 {
		if troubled, err = v.openIncidents(found.Items); err != nil {
			return nil, err
		}
	}
	for _, item := range found.Items {
		row := documentRow{TenantSummary: item, Path: documentPath(wire.Ref{Kind: kind, Name: item.Name}), Incident: troubled[item.Name]}
		row.Domains = likeliestHosts(item.Domains, strings.ToLower(list.Text))
		row.Others = len(item.Domains) - len(row.Domains)
		list.Rows = append(list.Rows, row)
	}
	return list, nil
}

// openIncidents returns the ID of the newest open incident of each tenant that has one.
func (v *visit) openIncidents(tenants []wire.TenantSummary) (map[string]string, error) {
	newest := map[string]string{}
	ask := func(tenant string, limit int) (more bool, err error) {
		open, err := v.api.Incidents(v.ctx, wire.IncidentQuery{Tenant: tenant, Open: new(true), Limit: limit})
		if err != nil {
			return false, err
		}
		for _, incident := range slices.Backward(open.Items) {
			newest[incident.Tenant] = incident.ID
		}
		return open.Next != "", nil
	}
	// One page nearly always has them all.
	more, err := ask("", wire.DefaultPageItems)
	for i := 0; more && err == nil && i < len(tenants); i++ {
		_, err = ask(tenants[i].Name, 1)
	}
	return newest, err
}

// likeliestHosts returns a few hosts, first those that a search for text may have been after.
func likeliestHosts(hosts []string, text string) []string {
	var likely, others []string
	for _, host := range hosts {
		if strings.Contains(host, text) || strings.Contains(text, host) {
			likely = append(likely, host)
		} else {
			others = append(others, host)
		}
	}
	return append(likely, others...)[:min(len(hosts), listedHosts)]
}

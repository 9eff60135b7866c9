package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type certsCommand struct {
	List    certsListCommand    `cmd:"" default:"withargs" help:"List domains and their certificates, or show one with its DNS records."`
	Show    certsListCommand    `cmd:"" hidden:""`
	Retry   certsRetryCommand   `cmd:"" help:"Look for domains' proofs, or order their certificates, now."`
	Approve certsApproveCommand `cmd:"" help:"Let a pending domain serve with no proof."`
	Renew   certsRenewCommand   `cmd:"" help:"Renew ACME certificates early."`
}

type certsListCommand struct {
	Host    string `arg:"" optional:"" help:"The one domain to show."`
	Tenant  string `placeholder:"TENANT" help:"Only this tenant's."`
	State   string `placeholder:"STATE" complete:"valid|issuing|waiting|pending|failed|expired|none" help:"Only those that are valid, issuing, waiting, pending, failed, expired or none."`
	Trouble bool   `help:"Only those that someone has to act on."`
	apiFlags
}

func (c *certsListCommand) Validate() error {
	if c.State != "" && !slices.Contains(wire.CertificateStates(), wire.CertificateState(c.State)) {
		return fmt.Errorf("--state %q is not a state; use one of %s", c.State, wire.CertificateStates())
	}
	return nil
}

func (c *certsListCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx := context.Background()
	if c.Host != "" {
		domain, err := client.Domain(ctx, c.Host, c.Tenant)
		return reportDomain(con, c.JSON, domain, err)
	}
	all := wire.DomainList{Items: []wire.Domain{}}
	filter := wire.DomainFilter{State: wire.CertificateState(c.State), Tenant: c.Tenant, Trouble: c.Trouble}
	for after, more := "", true; more; {
		page, err := client.ListDomains(ctx, filter, after, wire.MaxPageItems)
		if err != nil {
			return err
		}
		all.Items, after, more = append(all.Items, page.Items...), page.Next, page.Next != ""
	}
	switch {
	case c.JSON:
		return con.json(all)
	case len(all.Items) == 0:
		con.printf("No domains%s.", when(filter != wire.DomainFilter{}, " match"))
	default:
		printDomains(con, all.Items)
	}
	return nil
}

type certsRetryCommand struct {
	Hosts  []string `arg:"" name:"host" help:"The domains to try again."`
	Tenant string   `placeholder:"TENANT" help:"The tenant, where several list a host."`
	apiFlags
}

func (c *certsRetryCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	for _, host := range c.Hosts {
		domain, err := client.RetryDomain(context.Background(), host, c.Tenant)
		if err := reportDomain(con, c.JSON, domain, err); err != nil {
			return err
		}
	}
	return nil
}

type certsApproveCommand struct {
	Host   string `arg:"" help:"The pending domain."`
	Tenant string `placeholder:"TENANT" help:"The tenant that is to have it, where several list it."`
	apiFlags
}

func (c *certsApproveCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	domain, err := client.ApproveDomain(context.Background(), c.Host, c.Tenant)
	return reportDomain(con, c.JSON, domain, err)
}

type certsRenewCommand struct {
	Hosts  []string      `arg:"" optional:"" name:"host" help:"Only these domains."`
	All    bool          `help:"Every certificate that came by ACME."`
	Tenant string        `placeholder:"TENANT" help:"Only this tenant's."`
	Issuer string        `placeholder:"CA" help:"Only those from one CA: primary, fallback, or part of its directory's URL."`
	Over   time.Duration `placeholder:"DURATION" help:"The least time to spread the renewals over (default: as the CA's limits allow)."`
	apiFlags
}

func (c *certsRenewCommand) Validate() error {
	if !c.All && len(c.Hosts) == 0 && c.Tenant == "" && c.Issuer == "" {
		return errors.New("nothing is chosen; give hosts, --tenant, --issuer or --all")
	}
	return nil
}

func (c *certsRenewCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	request := wire.RenewRequest{All: c.All, Hosts: c.Hosts, Tenant: c.Tenant, Issuer: c.Issuer, Over: tenant.Duration(c.Over)}
	renewal, err := client.Renew(context.Background(), request)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return con.json(renewal)
	case renewal.Renewing == 0 && len(c.Hosts) > 0:
		return errors.New("none of these hosts has a certificate that came by ACME; `bulkhead certs HOST` shows what it has")
	case renewal.Renewing == 0:
		con.printf("No certificate that came by ACME matches.")
	default:
		con.printf("Renewing %s; the last is due %s. Each serves until it is replaced.", count(renewal.Renewing, "certificate"), humanize.Time(renewal.Last))
	}
	return nil
}

func reportDomain(con *console, asJSON bool, d *wire.Domain, err error) error {
	switch {
	case err != nil:
		return err
	case asJSON:
		return con.json(d)
	}
	c := &d.Certificate
	rows := [][]string{{"Domain", d.Host}, {"Tenant", d.Tenant}, {"Certificate", string(c.State)}}
	for _, row := range [][]string{
		{"Source", c.Source}, {"Issuer", c.Issuer}, {"Expires", spokenTime(c.Expires)},
		{"Last error", c.LastError}, {"Next attempt", spokenTime(c.NextAttempt)}, {"Note", c.Note},
	} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	con.table(rows)
	section(con, d.Records, "FOR\tNAME\tTYPE\tVALUE", func(r wire.DNSRecord) []any {
		return []any{string(r.Purpose) + when(r.Optional, " (optional)"), r.Name, r.Type, r.Value}
	})
	return nil
}

func spokenTime(t time.Time) string {
	return when(!t.IsZero(), t.UTC().Format(time.RFC3339)+" ("+humanize.Time(t)+")")
}

func domainRows(domains []wire.Domain) [][]string {
	rows := [][]string{{"DOMAIN", "TENANT", "CERTIFICATE", "SOURCE", "EXPIRES", "NOTE"}}
	for _, d := range domains {
		c := &d.Certificate
		rows = append(rows, []string{d.Host, d.Tenant, string(c.State), c.Source, when(!c.Expires.IsZero(), c.Expires.Format(time.DateOnly)), cmp.Or(c.LastError, c.Note)})
	}
	return rows
}

func printDomains(con *console, domains []wire.Domain) {
	con.table(domainRows(domains))
	if slices.ContainsFunc(domains, func(d wire.Domain) bool { return d.Certificate.Note == wire.CheckNote }) {
		con.printf("Note: %s.", wire.CheckNote)
	}
}

// describeStates returns such as "3 valid, 1 pending".
func describeStates(counts map[wire.CertificateState]int) string {
	var parts []string
	for _, state := range wire.CertificateStates() {
		if counts[state] > 0 {
			parts = append(parts, humanize.Comma(int64(counts[state]))+" "+string(state))
		}
	}
	return strings.Join(parts, ", ")
}

// printDomainTrouble writes the domains that a status names.
func printDomainTrouble(con *console, status *wire.DomainStatus) {
	if status == nil || len(status.Troubled) == 0 {
		return
	}
	con.printf("")
	printDomains(con, status.Troubled)
	if more := status.InTrouble - len(status.Troubled); more > 0 {
		con.printf("and %s more; `bulkhead certs --trouble` lists them", humanize.Comma(int64(more)))
	}
}

// printPending tells how to prove the domains that a change has left pending.
func printPending(con *console, pending []wire.Domain) {
	for _, d := range pending {
		con.printf("tenant %s: %s is pending: %s", d.Tenant, d.Host, d.Certificate.LastError)
	}
	if len(pending) > 0 {
		con.printf("A pending domain serves by itself once it is proved; `bulkhead certs retry HOST` looks at once.")
	}
}

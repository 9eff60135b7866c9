package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// listedDomains is how many of a tenant's domains a table shows.
const listedDomains = 3

type getCommand struct {
	Name     string `arg:"" optional:"" name:"tenant" help:"The tenant to print, as YAML. Without one, all are listed."`
	Template bool   `help:"Get templates instead of tenants."`
	At       string `placeholder:"VERSION" help:"Print this version, from those that history lists."`
	apiFlags

	version uint64
}

func (c *getCommand) Validate() (err error) {
	if c.At == "" {
		return nil
	}
	if c.Name == "" {
		return errors.New("--at is a version of one tenant; name the tenant")
	}
	c.version, err = parseVersion("--at", c.At)
	return err
}

func (c *getCommand) fetch(client *wire.Client) (*tenant.Document, error) {
	ref := wire.Ref{Kind: kindOf(c.Template), Name: c.Name}
	if c.version != 0 {
		return client.GetVersion(context.Background(), ref, c.version)
	}
	return client.Get(context.Background(), ref)
}

func (c *getCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	if c.Name == "" {
		return c.list(con, client)
	}
	document, err := c.fetch(client)
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(document)
	}
	text, err := document.YAML()
	if err == nil {
		_, err = con.out.Write(text)
	}
	return err
}

func (c *getCommand) list(con *console, client *wire.Client) error {
	all := wire.TenantPage{Items: []wire.TenantSummary{}}
	for more := true; more; more = all.Next != "" {
		page, err := client.List(context.Background(), kindOf(c.Template), all.Next, wire.MaxPageItems)
		if err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	if c.JSON {
		return con.json(all)
	}
	if len(all.Items) == 0 {
		con.warnf("There are no %ss; `bulkhead apply PATH` adds some.", kindOf(c.Template))
		return nil
	}
	rows := [][]string{{"NAME", "VERSION", "UPDATED", "FROM", "DOMAINS"}}
	for _, item := range all.Items {
		rows = append(rows, []string{item.Name, strconv.FormatUint(item.Version, 10), humanize.Time(item.Updated), item.From, abridge(item.Domains)})
	}
	if c.Template {
		for i := range rows {
			rows[i] = rows[i][:3]
		}
	}
	con.table(rows)
	return nil
}

func abridge(domains []string) string {
	if len(domains) <= listedDomains {
		return strings.Join(domains, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(domains[:listedDomains], ", "), len(domains)-listedDomains)
}

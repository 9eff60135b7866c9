package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// listedDomains is how many of a tenant's domains a table shows.
const listedDomains = 3

type getCommand struct {
	Name     string `arg:"" optional:"" name:"tenant" help:"The tenant to print, as YAML. Without one, all are listed."`
	Template bool   `help:"Get templates instead of tenants."`
	apiFlags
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
	document, err := client.Get(context.Background(), wire.Ref{Kind: kindOf(c.Template), Name: c.Name})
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

package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type auditCommand struct {
	Name   string `arg:"" optional:"" name:"tenant" help:"Show only what concerns this tenant."`
	Tenant string `placeholder:"TENANT" help:"The same as the argument."`
	Limit  int    `default:"100" placeholder:"N" help:"How many of the latest entries to show; 0 for all (default ${default})."`
	apiFlags
}

func (c *auditCommand) Validate() error {
	if c.Limit < 0 {
		return errors.New("--limit is negative; give a number of entries, or 0 for all")
	}
	return nil
}

func (c *auditCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	all := wire.AuditPage{Items: []wire.AuditEntry{}}
	for more := true; more; more = all.Next != "" && len(all.Items) != c.Limit {
		size := wire.MaxPageItems
		if c.Limit > 0 {
			size = min(size, c.Limit-len(all.Items))
		}
		page, err := client.Audit(context.Background(), cmp.Or(c.Name, c.Tenant), all.Next, size)
		if err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	if c.JSON {
		return con.json(all)
	}
	rows := [][]string{{"TIME", "ACTOR", "ACTION", "TARGET", "DETAIL"}}
	for _, entry := range all.Items {
		rows = append(rows, []string{entry.Time.Format(time.RFC3339), entry.Actor, entry.Action, entry.Target, entry.Detail})
	}
	con.table(rows)
	if all.Next != "" {
		con.warnf("There are older entries; raise --limit to see them.")
	}
	return nil
}

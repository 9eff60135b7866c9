package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type purgeCommand struct {
	tenantOrderFlags
	Paths  []string `arg:"" name:"path" optional:"" complete:"URL" help:"A path, a prefix such as '/img/*', or a URL. With no path and no tag, everything is purged."`
	Tag    []string `placeholder:"TAG" sep:"none" help:"Purge what the origin tagged so, in Cache-Tag or Surrogate-Key. Can be repeated."`
	Domain []string `placeholder:"HOST" sep:"none" help:"Purge only on this domain. Can be repeated."`
}

// splitCommas keeps empty items, for control to refuse: dropped, `--tag "$UNSET"` would purge the tenant.
func splitCommas(lists []string) (items []string) {
	for _, list := range lists {
		items = append(items, strings.Split(list, ",")...)
	}
	return items
}

func (c *purgeCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	request := wire.PurgeRequest{Paths: c.Paths, Tags: splitCommas(c.Tag), Domains: splitCommas(c.Domain)}
	result, err := client.Purge(context.Background(), c.Tenant, request, c.Timeout)
	switch {
	case err != nil:
		return err
	case c.JSON:
		if err := con.json(result); err != nil {
			return err
		}
	case len(result.Confirmed) > 0:
		con.printf("tenant %s: purged on %s", c.Tenant, someNodes(result.Confirmed))
	case len(result.Unconfirmed) == 0:
		con.printf("tenant %s: purged, with no node running", c.Tenant)
	}
	if len(result.Down) > 0 {
		con.warnf("Down, and to be purged on return: %s", someNodes(result.Down))
	}
	if len(result.Unconfirmed) > 0 {
		return fmt.Errorf("%s did not confirm the purge within %v; control keeps asking, so see `bulkhead status` and the node's log",
			someNodes(result.Unconfirmed), c.Timeout)
	}
	return nil
}

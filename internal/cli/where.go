package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type whereCommand struct {
	Host string `arg:"" help:"A host, or a URL."`
	apiFlags
}

func (c *whereCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	placement, err := client.Where(context.Background(), hostOf(c.Host))
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(placement)
	}
	if len(placement.Layers) == 0 {
		con.printf("%s has this host, but no node has told control its shards; start or upgrade one, or ask a node's --admin.", placement.Tenant)
		return nil
	}
	rows := [][]string{{"TENANT", "NODE", "WORKERS"}}
	for _, layer := range placement.Layers {
		rows = append(rows, []string{placement.Tenant, layer.Node, strings.Trim(fmt.Sprint(layer.Workers), "[]")})
	}
	con.table(rows)
	if standing := standingOf(placement); standing != "" {
		con.printf("%s", standing)
	}
	return nil
}

// standingOf says where the first layer serves a tenant, if not in its shard.
func standingOf(p *wire.Placement) string {
	here, cells := "this node", "a cell"
	if len(p.Layers) > 0 {
		here = p.Layers[0].Node
	}
	if p.Cells > 1 {
		cells = fmt.Sprintf("%d cells", p.Cells)
	}
	switch {
	case p.Quarantined && p.Cells == 0:
		return fmt.Sprintf("%s is quarantined: it answers 503 until its next change.", p.Tenant)
	case p.Quarantined:
		return fmt.Sprintf("%s is quarantined on %s, and served there in %s; `bulkhead status` says why.", p.Tenant, here, cells)
	case p.Cells > 0:
		return fmt.Sprintf("%s is served on %s in %s, in place of its shard.", p.Tenant, here, cells)
	}
	return ""
}

// hostOf takes the host from a URL, or from a host with a port.
func hostOf(text string) string {
	address := text
	if !strings.Contains(text, "://") {
		address = "//" + text
	}
	if u, err := url.Parse(address); err == nil && u.Hostname() != "" {
		return u.Hostname()
	}
	return text
}

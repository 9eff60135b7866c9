package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"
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
	rows := [][]string{{"TENANT", "NODE", "WORKERS"}}
	for _, layer := range placement.Layers {
		rows = append(rows, []string{placement.Tenant, layer.Node, strings.Trim(fmt.Sprint(layer.Workers), "[]")})
	}
	con.table(rows)
	if placement.Quarantined {
		con.printf("%s is quarantined: it answers 503 until its next change.", placement.Tenant)
	}
	return nil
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

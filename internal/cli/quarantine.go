package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// tenantOrderFlags are those of `quarantine`, `release` and `purge`, which wait for every node.
type tenantOrderFlags struct {
	Tenant  string        `arg:"" help:"The tenant's name."`
	Timeout time.Duration `default:"30s" placeholder:"DURATION" help:"How long to wait for the running nodes (default ${default})."`
	Yes     bool          `short:"y" hidden:"" help:"Has no effect: there is no question."`
	apiFlags
}

func (f *tenantOrderFlags) Validate() error {
	switch {
	case f.Tenant == "":
		return errors.New("the tenant's name is empty; `bulkhead get` lists them")
	case f.Timeout < 0:
		return errors.New("--timeout is negative; write one such as 30s")
	}
	return nil
}

type quarantineCommand struct {
	Reason string `placeholder:"TEXT" help:"Why, for the incident and the audit log. The tenant's tokens can read it."`
	tenantOrderFlags
}

func (c *quarantineCommand) Run(con *console) error {
	return c.run(con, "quarantined", func(client *wire.Client) (*wire.Override, error) {
		return client.Quarantine(context.Background(), c.Tenant, c.Reason, c.Timeout)
	})
}

type releaseCommand struct{ tenantOrderFlags }

func (c *releaseCommand) Run(con *console) error {
	return c.run(con, "released", func(client *wire.Client) (*wire.Override, error) {
		return client.Release(context.Background(), c.Tenant, c.Timeout)
	})
}

func (f *tenantOrderFlags) run(con *console, outcome string, send func(*wire.Client) (*wire.Override, error)) error {
	client, err := f.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	result, err := send(client)
	switch {
	case err != nil:
		return err
	case f.JSON:
		if err := con.json(result); err != nil {
			return err
		}
	case len(result.Confirmed) > 0:
		con.printf("tenant %s: %s on %s", f.Tenant, outcome, someNodes(result.Confirmed))
	case len(result.Unconfirmed) == 0:
		con.printf("tenant %s: %s, with no node running", f.Tenant, outcome)
	}
	if len(result.Down) > 0 {
		con.warnf("Down, and to be told on return: %s", someNodes(result.Down))
	}
	if len(result.Unconfirmed) > 0 {
		return fmt.Errorf("%s did not confirm within %v that tenant %s is %s; control keeps asking, so see `bulkhead status` and the node's log",
			someNodes(result.Unconfirmed), f.Timeout, f.Tenant, outcome)
	}
	return nil
}

// someNodes reads "node a" or "nodes a, b", and names ten at most.
func someNodes(names []string) string {
	const named = 10
	return "node" + when(len(names) > 1, "s") + " " + strings.Join(names[:min(len(names), named)], ", ") +
		when(len(names) > named, fmt.Sprintf(" and %d more", len(names)-named))
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// nodesHearWithin is how long drain waits for the nodes that it covers.
const nodesHearWithin = 5 * time.Second

type drainCommand struct {
	Target  *string       `arg:"" optional:"" name:"node-or-site" help:"Write node/NAME or site/NAME where a name is both. With none, the drains are listed."`
	Undo    bool          `env:"-" help:"End the drain, so that clients come again."`
	Yes     bool          `short:"y" help:"Do not ask before draining the last healthy nodes."`
	NoWait  bool          `help:"Return once control has stored it, without waiting for DNS servers and their TTL."`
	Timeout time.Duration `default:"1m" placeholder:"DURATION" help:"How long to wait for the DNS servers to have it (default ${default}). The drain holds afterwards."`
	apiFlags
}

// drainResult is what --json prints.
type drainResult struct {
	*wire.DrainChange
	// Steered says that every live DNS server has the change and, for a drain, that the TTL has passed.
	Steered bool `json:"steered"`
}

func (c *drainCommand) Run(con *console) error {
	if c.Target == nil && c.Undo || c.Target != nil && c.request().Name == "" {
		return errors.New("no node or site is named; write such as `bulkhead drain ams-1`, or `bulkhead drain` to list the drains")
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx := context.Background()
	if c.Target == nil {
		return c.list(ctx, con, client)
	}
	var result drainResult
	if result.DrainChange, err = c.change(ctx, con, client); err != nil {
		return err
	}
	c.announce(con, result.DrainChange)
	if !c.NoWait {
		result.Steered, err = c.awaitDNS(ctx, con, client, result.DrainChange)
	}
	switch {
	case c.JSON:
		err = errors.Join(err, con.json(result))
	case result.Steered && c.Undo:
		con.printf("The DNS servers have the change.")
	case result.Steered && !result.NoneLeft:
		con.printf("The DNS servers have the change, and their TTL has passed: new clients go elsewhere.")
	}
	if err == nil && len(result.Unconfirmed) > 0 {
		err = fmt.Errorf("the change is stored, but has not reached %s; check that they can reach control", nameSome(result.Unconfirmed, "running node"))
	}
	return err
}

func (c *drainCommand) request() wire.DrainRequest {
	request := wire.DrainRequest{DrainTarget: wire.DrainTarget{Name: *c.Target}, Undo: c.Undo, Confirm: c.Yes}
	if kind, name, found := strings.Cut(*c.Target, "/"); found && (kind == string(wire.DrainNode) || kind == string(wire.DrainSite)) {
		request.Kind, request.Name = wire.DrainKind(kind), name
	}
	if !c.NoWait {
		request.Wait = nodesHearWithin
	}
	return request
}

func (c *drainCommand) change(ctx context.Context, con *console, client *wire.Client) (*wire.DrainChange, error) {
	request := c.request()
	change, err := client.Drain(ctx, request)
	if !wire.IsStatus(err, http.StatusConflict) || request.Confirm {
		return change, err
	}
	if err := con.insist("Draining " + *c.Target + " would leave some or all of its clients with no healthy node"); err != nil {
		return nil, err
	}
	request.Confirm = true
	return client.Drain(ctx, request)
}

func (c *drainCommand) announce(con *console, change *wire.DrainChange) {
	state := "drained"
	switch {
	case c.Undo && change.Changed:
		state = "no longer drained"
	case c.Undo:
		state = "has no drain of its own"
	case !change.Changed:
		state = "already drained"
	}
	if !c.JSON {
		con.printf("%s %s: %s%s", change.Kind, change.Name, state, when(change.Kind == wire.DrainSite && len(change.Nodes) > 0, " ("+nameSome(change.Nodes, "node")+")"))
	}
	if len(change.StillDrained) > 0 {
		con.warnf("Another drain still covers %s. `bulkhead drain` lists the drains.", nameSome(change.StillDrained, "node"))
	}
	if change.NoneLeft {
		con.warnf("No healthy node is left, at least in one address family, so DNS still sends clients to drained ones.")
	}
}

func (c *drainCommand) list(ctx context.Context, con *console, client *wire.Client) error {
	list, err := client.Drains(ctx)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return con.json(list)
	case len(list.Items) == 0:
		con.printf("Nothing is drained.")
	default:
		con.table(drainRows(list.Items))
	}
	return nil
}

func drainRows(drains []wire.Drain) [][]string {
	rows := [][]string{{"DRAINED", "SINCE", "BY", "COVERS"}}
	for _, d := range drains {
		rows = append(rows, []string{d.String(), humanize.Time(d.Since), d.By, when(len(d.Nodes) > 0, nameSome(d.Nodes, "node"))})
	}
	return rows
}

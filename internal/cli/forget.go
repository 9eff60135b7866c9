package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type forgetCommand struct {
	Node string `arg:"" help:"The name of a node or a DNS server, as status lists it."`
	Yes  bool   `short:"y" help:"Do not ask before removing the last node of a stage."`
	apiFlags
}

func (c *forgetCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx := context.Background()
	if !c.Yes {
		if err := c.ask(ctx, con, client); err != nil {
			return err
		}
	}
	if err := client.Forget(ctx, c.Node); err != nil {
		return err
	}
	if c.JSON {
		return con.json(map[string]string{"forgotten": c.Node})
	}
	con.printf("node %s: forgotten", c.Node)
	return nil
}

// ask returns nil unless a stage would go with the node, and nobody agrees to that.
// A node that is unknown or running is left for control to refuse.
func (c *forgetCommand) ask(ctx context.Context, con *console, client *wire.Client) error {
	var all wire.NodeList
	for more := true; more; more = all.Next != "" {
		page, err := client.Nodes(ctx, all.Next, wire.MaxPageItems)
		if err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	i := slices.IndexFunc(all.Items, func(n wire.NodeStatus) bool { return n.Name == c.Node })
	if i < 0 || all.Items[i].State == wire.NodeLive {
		return nil
	}
	stage := all.Items[i].Stage
	if slices.ContainsFunc(all.Items, func(n wire.NodeStatus) bool { return n.Stage == stage && n.Name != c.Node }) {
		return nil
	}
	return con.insist(fmt.Sprintf("Node %s is the last of stage %d, so changes would no longer be tried in that stage, and those that wait for it would go on", c.Node, stage))
}

package cli

import "context"

type edgeIDCommand struct {
	Tenant string `arg:"" help:"The tenant."`
	Next   bool   `help:"Print the id that it will have once egress.id_version is raised by one."`
	apiFlags
}

func (c *edgeIDCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	id, err := client.EdgeID(context.Background(), c.Tenant)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return con.json(id)
	case c.Next:
		con.printf("%s", id.Next)
		con.warnf("Requests carry it in %s once the tenant has `egress: {id_version: %d}`.", id.Header, id.IDVersion+1)
	default:
		con.printf("%s", id.ID)
	}
	return nil
}

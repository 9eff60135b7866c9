package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type deleteCommand struct {
	Names    []string `arg:"" name:"tenant" help:"The tenants to remove."`
	Template bool     `help:"Remove templates instead of tenants."`
	Yes      bool     `short:"y" help:"Do not ask first. With no terminal, deleting many tenants needs it."`
	waitFlags
	apiFlags
}

func (c *deleteCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, single := context.Background(), len(c.Names) == 1
	c.Names = slices.Compact(slices.Sorted(slices.Values(c.Names)))
	if err := c.ask(ctx, con, client); err != nil {
		return err
	}
	all, stopped := c.submit(ctx, con, client)
	if len(all) == 0 {
		return stopped
	}
	if stopped == nil {
		if err := c.await(con, client, all); err != nil {
			return fmt.Errorf("the deletion was accepted, but its rollout is unknown: %w", err)
		}
	}
	switch {
	case !c.JSON:
		for _, one := range all {
			one.print(con)
		}
	case single:
		err = con.json(all[0])
	default:
		err = con.json(map[string]any{"results": all})
	}
	if err = errors.Join(stopped, err); err == nil && slices.ContainsFunc(all, (*submission).failed) {
		return errReported
	}
	return err
}

// ask returns nil if the documents may go. A terminal is always asked; without one, a few may.
func (c *deleteCommand) ask(ctx context.Context, con *console, client *wire.Client) error {
	if c.Yes {
		return nil
	}
	kind := kindOf(c.Template)
	what := fmt.Sprintf("%s %s", kind, c.Names[0])
	if len(c.Names) > 1 {
		what = nameSome(c.Names, string(kind))
	}
	if len(c.Names) > 1 && !c.Template {
		some, err := client.List(ctx, kind, "", wire.FewTenants+1)
		if err != nil {
			return err
		}
		spared := slices.DeleteFunc(some.Items, func(t wire.TenantSummary) bool { return slices.Contains(c.Names, t.Name) })
		if wire.ManyTenants(len(c.Names), len(c.Names)+len(spared)) {
			return con.insist("This would delete " + what)
		}
	}
	if !con.confirm("Delete " + what + "?") {
		return errors.New("nothing was deleted")
	}
	return nil
}

// submit deletes each document. Of several, one that is refused does not stop the rest.
func (c *deleteCommand) submit(ctx context.Context, con *console, client *wire.Client) (all []*submission, _ error) {
	shown := con.progress()
	defer shown.clear()
	for i, name := range c.Names {
		shown.show("Deleting", i, len(c.Names))
		one := &submission{Result: wire.Result{Ref: wire.Ref{Kind: kindOf(c.Template), Name: name}}}
		change, err := client.Delete(ctx, one.Ref)
		switch {
		case len(c.Names) > 1 && (wire.IsStatus(err, http.StatusNotFound) || wire.IsStatus(err, http.StatusConflict)):
			shown.clear()
			con.warnf("%v", err)
			one.Outcome, one.Problems = wire.Refused, []tenant.Problem{{Message: err.Error()}}
		case err != nil:
			return all, err
		default:
			if one.Outcome, one.Version, one.Rollout = change.Outcome, change.Version, change.Rollout; change.File != "" {
				shown.clear()
				con.warnf("warning: %s %s came from %s, and `run` will bring it back while that file defines it; remove it there too", one.Kind, name, change.File)
			}
		}
		all = append(all, one)
	}
	return all, nil
}

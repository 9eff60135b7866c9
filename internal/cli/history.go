package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type historyCommand struct {
	Name     string `arg:"" name:"tenant" help:"The tenant, which may have been deleted."`
	Template bool   `help:"List a template's versions instead."`
	Limit    int    `default:"100" placeholder:"N" help:"How many of the latest versions to show; 0 for all (default ${default})."`
	apiFlags
}

func (c *historyCommand) Validate() error {
	if c.Limit < 0 {
		return errors.New("--limit is negative; give a number of versions, or 0 for all")
	}
	return nil
}

func (c *historyCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	all := wire.History{Ref: wire.Ref{Kind: kindOf(c.Template), Name: c.Name}}
	for more := true; more; more = all.Next != "" && len(all.Items) != c.Limit {
		size := wire.MaxPageItems
		if c.Limit > 0 {
			size = min(size, c.Limit-len(all.Items))
		}
		page, err := client.History(context.Background(), all.Ref, all.Next, size)
		if err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	if c.JSON {
		return con.json(all)
	}
	rows := [][]string{{"VERSION", "CREATED", "LANDED", "BY", "STATE", "NOW", "NOTE"}}
	for _, v := range all.Items {
		state, landed := string(v.State), ""
		if v.State == wire.Live && !v.Serving && !v.Stored {
			state = "was live"
		}
		if !v.Landed.IsZero() {
			landed = v.Landed.Format(wire.MomentLayout)
		}
		rows = append(rows, []string{
			strconv.FormatUint(v.Version, 10), v.Created.Format(time.RFC3339), landed, v.Actor, state,
			joinPresent(", ", when(v.Stored, "stored"), when(v.Serving, "serving"), when(v.Quarantined, "quarantined"), when(v.LastKnownGood, "last known good")),
			joinPresent("; ", when(v.Deleted, "deleted"), v.Note, v.Reason),
		})
	}
	con.table(rows)
	if all.Next != "" {
		con.warnf("There are older versions; raise --limit to see them.")
	}
	return nil
}

// when returns text if a condition holds, and otherwise "".
func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// joinPresent joins the parts that are not empty.
func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type dataStatusCommand struct{ apiFlags }

func (c *dataStatusCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	list, err := client.Data(context.Background())
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(list)
	}
	rows := [][]string{dataHeadings("KIND")}
	for _, status := range list.Items {
		if status.Live == nil {
			rows = append(rows, []string{string(status.Kind), "", "", "", "", "", "", wire.NoDataFile(status.Kind)})
		} else {
			rows = append(rows, dataRow(status.Live, string(status.Kind)))
		}
		for i := range status.Newer {
			rows = append(rows, dataRow(&status.Newer[i], string(status.Kind)))
		}
	}
	con.table(rows)
	for _, status := range list.Items {
		if v := status.Live; v != nil {
			for _, lack := range v.Lacking {
				con.printf("Node %s does not serve %s version %d: %s", lack.Node, v.Kind, v.Version, lack.Reason)
			}
		}
	}
	return nil
}

func dataHeadings(first ...string) []string {
	return append(first, "VERSION", "STATE", "ENTRIES", "SIZE", "PUT", "BY", "DETAIL")
}

func dataRow(v *wire.DataVersion, first ...string) []string {
	return append(first, strconv.FormatUint(v.Version, 10), spoken(v.State)+when(v.Watched, ", watched"), humanize.Comma(int64(v.Entries)),
		humanize.IBytes(uint64(v.Size)), humanize.Time(v.Created), v.Actor, joinPresent("; ", describeStages(v.Stages), v.Reason, v.Note, v.Summary))
}

// describeData reads "version 3 is live, put 2 hours ago; version 4 is held: it is empty".
func describeData(status wire.DataStatus) string {
	parts := []string{wire.NoDataFile(status.Kind)}
	if v := status.Live; v != nil {
		parts[0] = fmt.Sprintf("version %d is live, put %s%s", v.Version, humanize.Time(v.Created), when(len(v.Lacking) > 0, ", but not on "+count(len(v.Lacking), "node")))
	}
	for i := range status.Newer {
		v := &status.Newer[i]
		parts = append(parts, joinPresent(": ", fmt.Sprintf("version %d is %s", v.Version, spoken(v.State)), joinPresent("; ", describeStages(v.Stages), v.Reason)))
	}
	return joinPresent("; ", parts...)
}

type dataHistoryCommand struct {
	dataKindArg
	apiFlags
}

func (c *dataHistoryCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	history, err := client.DataHistory(context.Background(), c.Kind)
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(history)
	}
	rows := [][]string{dataHeadings()}
	for i := range history.Items {
		rows = append(rows, dataRow(&history.Items[i]))
	}
	con.table(rows)
	return nil
}

type dataGetCommand struct {
	dataKindArg
	Number uint64 `arg:"" optional:"" name:"version" help:"The version (default: the live one)."`
	apiFlags
}

func (c *dataGetCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	if c.Number == 0 {
		list, err := client.Data(context.Background())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(list.Items, func(s wire.DataStatus) bool { return s.Kind == c.Kind && s.Live != nil })
		if i < 0 {
			return fmt.Errorf("no version of %s is live; name one that `bulkhead data history %[1]s` lists", c.Kind)
		}
		c.Number = list.Items[i].Live.Version
	}
	return client.DataFile(context.Background(), c.Kind, c.Number, con.out)
}

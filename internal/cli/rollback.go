package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type rollbackCommand struct {
	Name     string `arg:"" optional:"" name:"tenant" help:"The tenant to roll back, which may have been deleted."`
	To       string `placeholder:"VERSION|TIME" help:"The version to return to (default: the one that was live before). With --all, a time such as 2025-10-29T15:40:00Z, or 10m for ten minutes ago."`
	All      bool   `help:"Return every tenant and template to what was live at the time in --to."`
	Template bool   `help:"Roll back a template instead of a tenant."`
	DryRun   bool   `help:"Show what would change, and change nothing."`
	Yes      bool   `short:"y" help:"Do not ask before deleting many tenants."`
	waitFlags
	apiFlags

	version uint64
}

func (c *rollbackCommand) Validate() (err error) {
	switch {
	case c.All && (c.Name != "" || c.Template):
		return errors.New("--all takes in every tenant and template; leave it out to roll back one")
	case c.All && c.To == "":
		return errors.New("--all needs a time; add --to, such as --to 10m for ten minutes ago")
	case c.All:
		_, err = wire.ParseMoment(c.To, time.Now(), time.Local)
	case c.Name == "":
		return errors.New("there is nothing to roll back; name a tenant, or give --all --to TIME")
	case c.To != "":
		c.version, err = parseVersion("--to", c.To)
	}
	return err
}

func parseVersion(flag, text string) (uint64, error) {
	version, err := strconv.ParseUint(strings.TrimPrefix(text, "v"), 10, 63)
	if err != nil || version == 0 {
		return 0, fmt.Errorf("%s %q is not a version; give a number that `bulkhead history` lists", flag, text)
	}
	return version, nil
}

func (c *rollbackCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, response := context.Background(), new(wire.RollbackAllResponse)
	if c.All {
		response, err = c.rollBackAll(ctx, con, client)
	} else {
		var one *wire.Rollback
		ref := wire.Ref{Kind: kindOf(c.Template), Name: c.Name}
		if one, err = client.Rollback(ctx, ref, wire.RollbackRequest{To: c.version, DryRun: c.DryRun}); err == nil {
			response.Results = []wire.Rollback{*one}
		}
	}
	if err != nil {
		return err
	}
	all := make([]*submission, len(response.Results))
	for i, result := range response.Results {
		all[i] = &submission{Result: result.Result, To: result.To}
	}
	if !c.DryRun {
		if err := c.await(con, client, all); err != nil {
			return fmt.Errorf("the rollback was accepted, but its rollout is unknown: %w", err)
		}
		warnOfFiles(con, response.Results)
	}
	if err = c.report(con, response.To, all); err == nil && slices.ContainsFunc(all, (*submission).failed) {
		return errReported
	}
	return err
}

// rollBackAll sends the request, and again if it needs an answer and gets one.
func (c *rollbackCommand) rollBackAll(ctx context.Context, con *console, client *wire.Client) (*wire.RollbackAllResponse, error) {
	request := wire.RollbackAllRequest{To: c.To, DryRun: c.DryRun}
	// Control counts back from its own clock, but does not know this machine's zone.
	now := time.Now()
	local, _ := wire.ParseMoment(c.To, now, time.Local)
	if utc, _ := wire.ParseMoment(c.To, now, time.UTC); !utc.Equal(local) {
		request.To = local.Format(wire.MomentLayout)
	}
	if c.Yes {
		request.Confirm = math.MaxInt32
	}
	response, refusal := client.RollbackAll(ctx, request)
	if !wire.IsStatus(refusal, http.StatusConflict) || c.Yes || c.DryRun {
		return response, refusal
	}
	plan, err := client.RollbackAll(ctx, wire.RollbackAllRequest{To: request.To, DryRun: true})
	if err != nil {
		return nil, err
	}
	var doomed []string
	for _, result := range plan.Results {
		if result.Kind == wire.KindTenant && result.To == 0 {
			doomed = append(doomed, result.Name)
		}
	}
	if err := con.insist("Rolling back to " + plan.To + " would delete " + nameSome(doomed, "tenant")); err != nil {
		return nil, err
	}
	return client.RollbackAll(ctx, wire.RollbackAllRequest{To: plan.To, Confirm: plan.Deletes})
}

func warnOfFiles(con *console, results []wire.Rollback) {
	results = slices.DeleteFunc(slices.Clone(results), func(r wire.Rollback) bool {
		return r.File == "" || r.Outcome == wire.Unchanged || r.Outcome == wire.Refused
	})
	if len(results) > 0 {
		r, others := results[0], when(len(results) > 1, fmt.Sprintf(", and %d more from files too", len(results)-1))
		con.warnf("warning: %s %s came from %s%s; a file is left as it is, and `run` may apply it again, so correct it too", r.Kind, r.Name, r.File, others)
	}
}

func (c *rollbackCommand) report(con *console, to string, all []*submission) error {
	switch {
	case c.JSON && c.All:
		return con.json(struct {
			DryRun  bool          `json:"dry_run"`
			To      string        `json:"to"`
			Results []*submission `json:"results"`
		}{c.DryRun, to, all})
	case c.JSON:
		return con.json(all[0])
	}
	tally := map[wire.Outcome]int{}
	for _, one := range all {
		tally[one.Outcome]++
		if err := c.print(con, one); err != nil {
			return err
		}
		printPending(con, one.Pending)
	}
	summary := fmt.Sprintf("%d brought back, %d updated, %d deleted, %d refused", tally[wire.Created], tally[wire.Updated], tally[wire.Deleted], tally[wire.Refused])
	switch {
	case c.All:
		con.printf("%sto %s: %s", map[bool]string{true: "Dry run, nothing was changed. Rollback ", false: "Rollback "}[c.DryRun], to, summary)
	case c.DryRun:
		con.printf("Dry run, nothing was changed.")
	}
	return nil
}

func (c *rollbackCommand) print(con *console, one *submission) error {
	switch {
	case one.Outcome == wire.Refused:
		for _, problem := range one.Problems {
			con.warnf("%s %s: refused: %s", one.Kind, one.Name, problem.Message)
		}
	case one.Outcome == wire.Unchanged && !one.failed():
		if !c.All {
			con.printf("%s %s: unchanged, since version %d is the same as version %d", one.Kind, one.Name, one.Version, one.To)
		}
	case !c.DryRun:
		one.print(con)
	case one.Outcome == wire.Deleted:
		con.printf("%s %s: would be deleted", one.Kind, one.Name)
	default:
		con.printf("%s %s: would return to version %d", one.Kind, one.Name, one.To)
		return printDifference(con, one.Result, fmt.Sprint("version ", one.To))
	}
	return nil
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/posture"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type postureCommand struct {
	Tenant string   `arg:"" optional:"" help:"Check this tenant alone, and not the fleet."`
	Goal   string   `placeholder:"LOSS" complete:"node|zone|site|fleet" help:"The largest loss to survive: node, zone, site or fleet (default zone)."`
	Ignore []string `placeholder:"ID[:SUBJECT]" help:"Accept a risk, as in single-origin:shop. Repeat it, or use commas."`
	Check  string   `placeholder:"ID" help:"Run this check alone."`
	Limit  int      `default:"10" placeholder:"N" help:"How many findings to list for each check, up to 1000 (default ${default})."`
	After  string   `placeholder:"PLACE" help:"With --check, go on from where an earlier list ended."`

	BackupAge      string `placeholder:"DURATION" help:"How old the last backup may be (default 2d)."`
	DrillAge       string `placeholder:"DURATION" help:"How old the last passed drill may be (default 30d)."`
	DrainAge       string `placeholder:"DURATION" help:"How long a drain may last (default 1d)."`
	CertificateEnd string `placeholder:"DURATION" help:"How near its end a certificate that is not being renewed may be (default 21d)."`
	MaxLoad        int    `default:"80" placeholder:"PERCENT" help:"How much of the capacity that a loss leaves may be in use (default ${default})."`
	apiFlags
}

func (c *postureCommand) query() wire.PostureQuery {
	return wire.PostureQuery{
		Goal: c.Goal, Tenant: c.Tenant, Check: c.Check, Ignore: c.Ignore, After: c.After, Limit: c.Limit,
		BackupAge: c.BackupAge, DrillAge: c.DrillAge, DrainAge: c.DrainAge, CertificateEnd: c.CertificateEnd, MaxLoad: c.MaxLoad,
	}
}

// Validate is called by kong, which reports its errors as wrong usage.
func (c *postureCommand) Validate() error {
	// The API would take a zero for its default.
	if c.Limit == 0 || c.MaxLoad == 0 {
		return errors.New("--limit and --max-load must be 1 or more")
	}
	_, err := posture.New(c.query(), time.Time{})
	if wrong, ok := errors.AsType[*posture.QueryError](err); ok {
		return fmt.Errorf("--%s: %s", strings.ReplaceAll(wrong.Parameter, "_", "-"), wrong.Message)
	}
	return err
}

func (c *postureCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	report, err := client.Posture(context.Background(), c.query())
	switch {
	case wire.IsStatus(err, http.StatusNotFound) && c.Tenant == "":
		return fmt.Errorf("%w; posture needs a control of this release", err)
	case err != nil:
		return err
	case c.JSON:
		err = con.json(report)
	default:
		c.print(con, report)
	}
	for _, unused := range report.UnusedIgnores {
		con.warnf("--ignore %s matches no finding; check its subject, or remove it.", unused)
	}
	if err == nil && !report.Met {
		return errReported
	}
	return err
}

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A batch ends at applyBatchSize documents, or before it passes applyBatchBytes.
	applyBatchSize  = 500
	applyBatchBytes = wire.MaxApplyBytes / 4
)

type applyCommand struct {
	Paths  []string `arg:"" name:"path" help:"Tenant files, or folders of them."`
	DryRun bool     `help:"Show what would change, and change nothing."`
	waitFlags
	apiFlags
}

// submission is one document, and what became of it.
type submission struct {
	wire.Result
	// State and Reason are those of the rollout, where it was waited for.
	State  wire.RolloutState `json:"state,omitempty"`
	Reason string            `json:"reason,omitempty"`
	// LeftBehind and Failures are those of a template's rollout.
	LeftBehind int                  `json:"left_behind,omitempty"`
	Failures   []wire.TenantFailure `json:"failures,omitempty"`
	// To is the version that a rollback returns to.
	To uint64 `json:"to,omitempty"`

	parsed *tenant.Parsed
	// acme says that the control which took it orders certificates.
	acme bool
}

func (c *applyCommand) Run(con *console) error {
	s, err := readSource(con, c.Paths)
	if err != nil {
		return err
	}
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	all := make([]*submission, 0, len(s.templates)+len(s.tenants))
	faulty := s.checkScripts(con)
	for _, parsed := range slices.Concat(s.templates, s.tenants) {
		if !faulty[parsed] {
			all = append(all, &submission{parsed: parsed})
		}
	}
	err = c.submit(con, client, all)
	all = slices.DeleteFunc(all, func(one *submission) bool { return one.Outcome == "" })
	if err == nil && !c.DryRun {
		err = c.await(con, client, all)
	}
	each := make([]findings, len(all))
	inParallel(con, "Checking certificates", len(all), func(i int) {
		if all[i].Outcome != wire.Refused {
			each[i].review(all[i].parsed, all[i].acme)
		}
	})
	for i, one := range all {
		s.fail(one.parsed, one.Problems...)
		s.Warnings = append(s.Warnings, each[i].Warnings...)
	}
	return c.report(con, all, s.sorted(), err)
}

// submit sends the documents in batches. One that is refused may have needed a
// later batch, to free a host, so it is sent again while that makes progress.
func (c *applyCommand) submit(con *console, client *wire.Client, pending []*submission) error {
	shown := con.progress()
	defer shown.clear()
	templates := map[string]*tenant.Document{}
	for {
		batches := 0
		for done := 0; done < len(pending); batches++ {
			shown.show("Submitting", done, len(pending))
			batch := nextBatch(pending[done:])
			if err := c.send(client, batch, templates); err != nil {
				return err
			}
			done += len(batch)
		}
		freed := slices.ContainsFunc(pending, func(one *submission) bool { return one.Outcome == wire.Updated })
		if c.DryRun || batches < 2 || !freed {
			return nil
		}
		pending = slices.DeleteFunc(slices.Clone(pending), func(one *submission) bool { return one.Outcome != wire.Refused })
	}
}

func nextBatch(pending []*submission) []*submission {
	size := 0
	for i, one := range pending {
		// A document that cannot be encoded fails the request that carries it.
		text, _ := json.Marshal(&one.parsed.Document)
		if size += len(text); i == applyBatchSize || i > 0 && size > applyBatchBytes {
			return pending[:i]
		}
	}
	return pending
}

// send submits one batch. A dry run stores nothing, so there the batch is joined
// by the templates that it needs from earlier ones, which are kept in templates.
func (c *applyCommand) send(client *wire.Client, batch []*submission, templates map[string]*tenant.Document) error {
	request := wire.ApplyRequest{DryRun: c.DryRun}
	for _, one := range batch {
		request.Put = append(request.Put, wire.Put{Document: one.parsed.Document})
	}
	joined := map[string]bool{}
	for _, one := range batch {
		if from := one.parsed.Document.From; templates[from] != nil && !joined[from] {
			joined[from] = true
			request.Put = append(request.Put, wire.Put{Document: *templates[from]})
		}
	}
	response, err := client.Apply(context.Background(), request)
	if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Status == http.StatusRequestEntityTooLarge && len(batch) == 1 {
		batch[0].Result = wire.Result{Ref: wire.RefOf(&request.Put[0].Document), Outcome: wire.Refused, Problems: []tenant.Problem{{
			Message: "the document is over the 32 MiB that the API takes; split it into smaller tenants",
		}}}
		return nil
	}
	if err != nil {
		return err
	}
	for i, one := range batch {
		if one.Result, one.acme = response.Results[i], response.ACME; c.DryRun && one.Kind == wire.KindTemplate {
			templates[one.Name] = &one.parsed.Document
		}
	}
	return nil
}

// report prints all that is known, also where stopped says that the work was cut short.
func (c *applyCommand) report(con *console, all []*submission, found findings, stopped error) error {
	var err error
	if c.JSON {
		err = con.json(struct {
			DryRun  bool          `json:"dry_run"`
			Results []*submission `json:"results"`
			findings
		}{c.DryRun, all, found})
	} else {
		err = c.print(con, all, found)
	}
	switch {
	case stopped != nil:
		return stopped
	case err == nil && (len(found.Errors) > 0 || slices.ContainsFunc(all, (*submission).failed)):
		return errReported
	}
	return err
}

func (c *applyCommand) print(con *console, all []*submission, found findings) error {
	tally := map[wire.Outcome]int{}
	for _, one := range all {
		tally[one.Outcome]++
		if !c.DryRun {
			one.print(con)
		} else if err := printDifference(con, one.Result, "files"); err != nil {
			return err
		}
		printPending(con, one.Pending)
	}
	found.print(con)
	if len(all) == 0 {
		return nil
	}
	summary := fmt.Sprintf("%d created, %d updated, %d unchanged, %d refused",
		tally[wire.Created], tally[wire.Updated], tally[wire.Unchanged], tally[wire.Refused])
	if len(found.Errors) > 0 {
		summary += "; " + count(len(found.Errors), "error") + " in the files"
	}
	if c.DryRun {
		summary = "Dry run, nothing was changed: " + summary
	}
	con.printf("%s", summary)
	return nil
}

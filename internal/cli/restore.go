package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type restoreCommand struct {
	File string `arg:"" help:"A file that backup wrote."`
	Yes  bool   `short:"y" help:"Delete the tenants that the backup lacks, without asking."`
	waitFlags
	storeFlags
}

// restoration is one run of restore, and what came of it.
type restoration struct {
	*wire.Restored
	Online  bool          `json:"online"`
	Results []*submission `json:"results"`
	// Failed holds the latest of a loaded backup's rollouts to fail.
	Failed []wire.Rollout `json:"failed,omitempty"`

	command *restoreCommand
	con     *console
	// client is nil offline, and key where it is the running control's.
	client *wire.Client
	key    *store.Key
	file   *os.File
}

func (c *restoreCommand) Run(con *console, line *kong.Context) (err error) {
	ctx := context.Background()
	r := &restoration{command: c, con: con, Results: []*submission{}}
	if r.file, err = os.Open(c.File); err != nil {
		return fmt.Errorf("cannot read the backup: %w", err)
	}
	defer func() { _ = r.file.Close() }()
	if r.client, err = c.running(ctx, line); err != nil {
		return err
	}
	if r.Online = r.client != nil; r.Online {
		defer r.client.Close()
	}
	if err := r.verify(); err != nil {
		return err
	}
	if !r.Online && c.Database == "" {
		if err := takeFolder(c.Data); err != nil {
			return err
		}
	}
	if err := r.restore(ctx); err != nil {
		return err
	}
	return r.finish(ctx)
}

// verify reads the key and checks the file, before anything is sent or created.
func (r *restoration) verify() (err error) {
	if options := r.command.options(r.con); !r.Online || options.KeyFile != "" {
		if r.key, err = store.ReadKey(options.KeyPath()); errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("there is no key file at %s; give --key-file the one of the control that made the backup", options.KeyPath())
		} else if err != nil {
			return err
		}
	}
	shown := r.con.progress()
	defer shown.clear()
	if err := store.VerifyBackup(io.TeeReader(r.file, &meter{label: "Checking", shown: shown}), r.key); err != nil {
		return fmt.Errorf("%s: %w", r.command.File, err)
	}
	return nil
}

// restore sends the backup, and again after each question that is answered with yes.
func (r *restoration) restore(ctx context.Context) (err error) {
	confirm := ""
	for {
		r.Restored, err = r.send(ctx, confirm)
		surplus, unconfirmed := errors.AsType[*wire.Surplus](err)
		if !unconfirmed {
			return err
		}
		if err := r.ask(surplus); err != nil {
			return err
		}
		confirm = surplus.Confirm
	}
}

func (r *restoration) send(ctx context.Context, confirm string) (*wire.Restored, error) {
	if r.command.Yes {
		confirm = wire.ConfirmAny
	}
	if _, err := r.file.Seek(0, io.SeekStart); err != nil {
		return nil, fmt.Errorf("cannot read the backup a second time (%w); name a regular file", err)
	}
	shown := r.con.progress()
	defer shown.clear()
	reading := &meter{label: "Unpacking", shown: r.con.progress()}
	report := func(event wire.RestoreEvent) {
		shown.show("Restoring", event.Done, event.Total)
		for _, result := range event.Results {
			r.Results = append(r.Results, &submission{Result: result})
		}
	}
	// The client reads the file in a goroutine of its own, so the meter ends with the file.
	backup := io.MultiReader(io.TeeReader(r.file, reading), onEnd(reading.shown.clear))
	if !r.Online {
		return control.RestoreOffline(offline(ctx), r.command.options(r.con), control.RestoreRequest{Backup: backup, Confirm: confirm, Report: report})
	}
	key := ""
	if r.key != nil {
		key = r.key.Text()
	}
	return r.client.Restore(ctx, backup, key, confirm, report)
}

// onEnd is an empty reader that calls itself when it is read.
type onEnd func()

func (f onEnd) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

// ask names the documents that the backup lacks, and returns nil if they may go.
func (r *restoration) ask(surplus *wire.Surplus) error {
	var kinds []string
	if surplus.Tenants > 0 {
		kinds = append(kinds, count(surplus.Tenants, "tenant"))
	}
	if surplus.Templates > 0 {
		kinds = append(kinds, count(surplus.Templates, "template"))
	}
	what := strings.Join(kinds, " and ")
	r.con.warnf("The backup lacks %s, which restoring it would delete:", what)
	for _, ref := range surplus.First {
		r.con.warnf("  %s %s", ref.Kind, ref.Name)
	}
	if more := surplus.Tenants + surplus.Templates - len(surplus.First); more > 0 {
		r.con.warnf("  and %d more", more)
	}
	if !r.con.canAsk() {
		return fmt.Errorf("nothing was changed, since there is no terminal to ask; add --yes to restore and delete %s", what)
	}
	if !r.con.confirm("Restore, and delete " + what + "?") {
		return errors.New("nothing was changed")
	}
	return nil
}

// finish waits for the rollouts, and says what happened.
func (r *restoration) finish(ctx context.Context) (stopped error) {
	var status *wire.Status
	if r.Online && r.Mode == wire.Loaded {
		if status, stopped = r.awaitRelaunch(ctx); status != nil {
			r.Failed = slices.DeleteFunc(status.Failed, func(f wire.Rollout) bool { return slices.Contains(r.FailedBefore, f.ID) })
		}
	} else if r.Online {
		stopped = r.command.await(r.con, r.client, r.Results)
	}
	if !r.command.JSON {
		r.print(status)
	} else if err := r.con.json(r); err != nil {
		return err
	}
	if stopped != nil {
		return fmt.Errorf("the backup is restored, but how far it has rolled out is unknown: %w", stopped)
	}
	if len(r.Failed) > 0 || slices.ContainsFunc(r.Results, (*submission).failed) {
		return errReported
	}
	return nil
}

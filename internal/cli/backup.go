package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write."`
	Yes  bool   `short:"y" hidden:"" help:"There is no question to answer."`
	storeFlags
}

func (c *backupCommand) Run(con *console, line *kong.Context) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options := c.options(con)
	if err := c.checkFile(options); err != nil {
		return err
	}
	client, err := c.running(ctx, line)
	if err != nil {
		return err
	}
	written := &meter{label: "Backing up", shown: con.progress()}
	err = store.StreamFile(c.File, 0o600, func(file io.Writer) error {
		defer written.shown.clear()
		to := io.MultiWriter(file, written)
		if client == nil {
			return control.BackupOffline(offline(ctx), options, to)
		}
		defer client.Close()
		return download(ctx, client, to)
	})
	switch {
	case err != nil:
		return err
	case c.JSON:
		return con.json(map[string]any{"file": c.File, "bytes": written.bytes, "online": client != nil})
	case client == nil:
		con.printf("No control was running, so the store was read directly.")
	}
	con.printf("Wrote %s (%s). Restoring it needs control's key file; keep a copy of that elsewhere.", c.File, humanize.IBytes(written.bytes))
	return nil
}

// checkFile refuses a FILE that a backup must not replace.
func (c *backupCommand) checkFile(options control.Options) error {
	existing, err := os.Stat(c.File)
	if err != nil {
		return nil //nolint:nilerr // Writing it says what is wrong.
	}
	if !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name the file to write", c.File)
	}
	for _, path := range []string{options.StoreLocation(), options.KeyPath()} {
		if own, err := os.Stat(path); err == nil && os.SameFile(existing, own) {
			return fmt.Errorf("%s is one of control's own files; name another", c.File)
		}
	}
	return nil
}

func download(ctx context.Context, client *wire.Client, to io.Writer) error {
	return client.Backup(ctx, func(body io.Reader) error {
		err := store.VerifyBackup(io.TeeReader(body, to), nil)
		if errors.Is(err, store.ErrBadBackup) {
			return errors.New("the backup did not arrive whole, and no file was written; see control's log, and try again")
		}
		return err
	})
}

// meter counts the bytes that are written to it, and shows that.
type meter struct {
	label string
	shown *progress
	bytes uint64
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes += uint64(len(p))
	m.shown.note(m.label + ": " + humanize.IBytes(m.bytes))
	return len(p), nil
}

// backupFlags are those of `control` and `run` that schedule backups. They travel as JSON.
type backupFlags struct {
	BackupDir   string       `placeholder:"DIR" help:"Make scheduled backups in this folder (default, with --backup-every: DATA/backups)."`
	BackupEvery backupPeriod `placeholder:"DURATION" help:"Make a backup this often (default, with --backup-dir: 24h)."`
	BackupKeep  backupCount  `default:"7" placeholder:"N" help:"How many scheduled backups to keep (default ${default})."`
}

func (b backupFlags) schedule() control.BackupSchedule {
	every := time.Duration(b.BackupEvery)
	if b.BackupDir != "" {
		every = cmp.Or(every, 24*time.Hour)
	}
	return control.BackupSchedule{Dir: b.BackupDir, Every: every, Keep: int(b.BackupKeep)}
}

type backupPeriod time.Duration

func (p *backupPeriod) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	period, err := time.ParseDuration(text)
	if err != nil || period < 100*time.Millisecond {
		return fmt.Errorf("%q is not a duration of 100ms or more; write one such as 6h", text)
	}
	*p = backupPeriod(period)
	return nil
}

type backupCount int

// Validate is called by kong, which reports its errors as wrong usage.
func (c backupCount) Validate() error {
	if c < 1 {
		return errors.New("it must be 1 or more")
	}
	return nil
}

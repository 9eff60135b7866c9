package cli

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type dataCommand struct {
	Put      dataPutCommand      `cmd:"" help:"Submit a file, and wait until it is live."`
	Confirm  dataConfirmCommand  `cmd:"" help:"Let a file that is held go ahead, and wait until it is live."`
	Rollback dataRollbackCommand `cmd:"" help:"Return to an earlier version, through the stages."`
	Status   dataStatusCommand   `cmd:"" aliases:"list" help:"Show where each kind stands."`
	History  dataHistoryCommand  `cmd:"" help:"List a kind's versions."`
	Get      dataGetCommand      `cmd:"" help:"Write a version's file to standard output."`
}

type dataKindArg struct {
	Kind wire.DataKind `arg:"" enum:"geoip,reputation,bots,rules" help:"One of ${enum}."`
}

// dataChangeFlags are those of the commands that send a version through the stages.
type dataChangeFlags struct {
	dataKindArg
	apiFlags
	waitFlags
	Yes bool `short:"y" help:"Go ahead with a file that is empty, or far from the last one's size."`
}

type dataPutCommand struct {
	dataChangeFlags
	File string `arg:"" help:"An mmdb database, an address list, a list of bots or SecLang rules. It may end in .gz, and - is standard input."`
}

func (c *dataPutCommand) Run(con *console) error {
	content, err := readDataFile(c.File)
	if err != nil {
		return err
	}
	name := c.File
	if name == "-" {
		name = "standard input"
	}
	return c.change(con, func(ctx context.Context, client *wire.Client) (*wire.DataVersion, error) {
		v, err := client.PutData(ctx, c.Kind, content, c.Yes)
		if bad, ok := errors.AsType[*wire.LineError](err); ok {
			con.warnf("%s:%d: %s", name, bad.Line, bad.Message)
			return nil, c.refused(con, name, bad.Line, bad.Message)
		} else if wire.IsStatus(err, http.StatusUnprocessableEntity) {
			con.warnf("%s: %v", name, err)
			return nil, c.refused(con, name, 0, err.Error())
		}
		if err != nil || v.State != wire.Unconfirmed || !con.canAsk() || !con.confirm(fmt.Sprintf("%s is held, since %s. Serve it all the same?", name, v.Reason)) {
			return v, err
		}
		return client.ConfirmData(ctx, c.Kind, wire.DataConfirmation{Version: v.Version})
	})
}

// refused fails the command for a file that control would not store.
func (c *dataPutCommand) refused(con *console, file string, line int, reason string) error {
	if c.JSON {
		_ = con.json(struct {
			Kind   wire.DataKind `json:"kind"`
			State  wire.Outcome  `json:"state"`
			File   string        `json:"file"`
			Line   int           `json:"line,omitempty"`
			Reason string        `json:"reason"`
		}{c.Kind, wire.Refused, file, line, reason})
	}
	return errReported
}

func readDataFile(name string) (content []byte, err error) {
	if strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz") {
		return nil, fmt.Errorf("%s is an archive; unpack it with `tar xzf`, and put the file that is in it", name)
	}
	var from io.Reader = os.Stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("%w; check the file's name", err)
		}
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && info.Size() > wire.MaxDataBytes {
			return nil, fmt.Errorf("%s: %w", name, wire.ErrDataTooLarge)
		}
		from = file
	}
	if strings.HasSuffix(name, ".gz") {
		from, err = gzip.NewReader(from)
	}
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(from, wire.MaxDataBytes+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s (%w); check that it is a file, and whole", name, err)
	case len(content) > wire.MaxDataBytes:
		return nil, fmt.Errorf("%s: %w", name, wire.ErrDataTooLarge)
	}
	return content, nil
}

type dataConfirmCommand struct {
	dataChangeFlags
	Held uint64 `arg:"" optional:"" name:"version" help:"Fail unless this is the version that is held."`
}

func (c *dataConfirmCommand) Run(con *console) error {
	return c.change(con, func(ctx context.Context, client *wire.Client) (*wire.DataVersion, error) {
		return client.ConfirmData(ctx, c.Kind, wire.DataConfirmation{Version: c.Held})
	})
}

type dataRollbackCommand struct {
	dataChangeFlags
	To *uint64 `env:"-" placeholder:"VERSION" help:"The version to return to (default: the one before). 0 is none, or the built-in one."`
}

func (c *dataRollbackCommand) Run(con *console) error {
	return c.change(con, func(ctx context.Context, client *wire.Client) (*wire.DataVersion, error) {
		return client.RollBackData(ctx, c.Kind, wire.DataRollback{To: c.To})
	})
}

// change makes a request, follows the version that it gives, and fails unless that becomes live.
func (f *dataChangeFlags) change(con *console, request func(context.Context, *wire.Client) (*wire.DataVersion, error)) error {
	client, err := f.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	v, err := request(context.Background(), client)
	if err != nil {
		return err
	}
	if v, err = f.follow(con, client, v); err != nil {
		return err
	}
	if f.JSON {
		if err := con.json(v); err != nil {
			return err
		}
	}
	switch v.State {
	case wire.Live, wire.Replaced:
		if !f.JSON {
			con.printf("%s: %sversion %d is live: %s", v.Kind, when(v.Unchanged, "unchanged, "), v.Version, joinPresent("; ", v.Note, v.Summary))
		}
		for _, lack := range v.Lacking {
			con.warnf("node %s does not serve it: %s", lack.Node, lack.Reason)
		}
		return nil
	case wire.Unconfirmed:
		con.warnf("%s: version %d is held for confirmation, since %s; nothing has changed, and `bulkhead data confirm %[1]s` lets it go ahead", v.Kind, v.Version, v.Reason)
	case wire.Rolling:
		con.warnf("%s: version %d is accepted, but not live within the timeout%s; it is still rolling out, and `bulkhead data status` shows how far it is",
			v.Kind, v.Version, when(v.Reason != "", " ("+v.Reason+")"))
	default:
		con.warnf("%s: version %d was %s: %s", v.Kind, v.Version, spoken(v.State), v.Reason)
	}
	return errReported
}

// follow shows a version's progress until it no longer rolls, or the timeout has passed.
func (f *dataChangeFlags) follow(con *console, client *wire.Client, v *wire.DataVersion) (*wire.DataVersion, error) {
	watch := &vigil{deadline: time.Now().Add(f.Timeout), shown: newStageProgress(con, 1)}
	defer watch.shown.line.clear()
	ctx, cancel := context.WithDeadline(context.Background(), watch.deadline.Add(answerGrace))
	defer cancel()
	for v.State == wire.Rolling && time.Now().Before(watch.deadline) {
		watch.shown.update([]wire.Rollout{{Ref: wire.Ref{Kind: "data", Name: string(v.Kind)}, Reason: v.Reason, Stages: v.Stages}}, 0)
		err := watch.persist(func() error {
			latest, err := client.DataVersion(ctx, v.Kind, v.Version, waitStep)
			if err == nil {
				latest.Unchanged = v.Unchanged
				v = latest
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if v.State == wire.Live {
		watch.shown.finish()
	}
	return v, nil
}

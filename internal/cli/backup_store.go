package cli

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// storeFlags are those of a command that reaches the store through control or, where
// none runs, directly.
type storeFlags struct {
	apiFlags
	Database string `placeholder:"URL" help:"Where no control runs, the postgres:// URL of the store (default: SQLite under --data)."`
	KeyFile  string `placeholder:"FILE" help:"The key that the backup is encrypted under (default: the running control's, or DATA/secret.key)."`
}

func (f *storeFlags) options(con *console) control.Options {
	logger := slog.New(slog.NewTextHandler(con.err, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return control.Options{Data: f.Data, Database: f.Database, KeyFile: f.KeyFile, Logger: logger}
}

// offline names the actor who has a store's files, and needs no token.
func offline(ctx context.Context) context.Context {
	return control.WithActor(ctx, control.Actor{Name: "offline"})
}

// running returns a client for the control that the flags lead to, or nil where the
// store is to be opened directly.
func (f *storeFlags) running(ctx context.Context, line *kong.Context) (*wire.Client, error) {
	probe, err := wire.NewClient(string(f.Admin), "")
	if err != nil {
		return nil, err
	}
	namesControl, namesStore := given(line, "admin"), given(line, "data") || f.Database != ""
	switch {
	case namesControl && !namesStore:
	case folderInUse(f.Data) && (f.Database == "" || given(line, "data")):
	case !namesControl && namesStore, !probe.Listens(ctx):
		return nil, nil
	}
	return f.connect()
}

// given reports whether a flag was set, on the command line or in the environment.
func given(line *kong.Context, name string) bool {
	return os.Getenv("BULKHEAD_"+strings.ToUpper(name)) != "" ||
		slices.ContainsFunc(line.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == name })
}

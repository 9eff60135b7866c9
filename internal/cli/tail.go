package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// resumeEvery is how often a tail that has lost control asks again.
const resumeEvery = 250 * time.Millisecond

type tailCommand struct {
	Name      string   `arg:"" name:"tenant" help:"The tenant whose requests to show."`
	Status    []string `placeholder:"STATUS" help:"Show only these statuses, such as 502, 5xx or 500-504."`
	Errors    bool     `help:"Show only requests that failed or got a status of 500 or more."`
	RequestID string   `name:"request-id" aliases:"request" placeholder:"ID" help:"Show only the request with this X-Request-Id."`
	TraceID   string   `name:"trace-id" placeholder:"ID" help:"Show only the requests of this trace."`
	Host      []string `placeholder:"HOST" help:"Show only these hosts. *.example.com is any below it."`
	Path      string   `placeholder:"PREFIX" help:"Show only paths that begin with this."`
	Method    []string `placeholder:"METHOD" help:"Show only these methods."`
	Node      []string `placeholder:"NAME" help:"Show only these nodes."`
	ClientIP  string   `name:"client-ip" placeholder:"CIDR" help:"Show only the clients at this address or in this range."`
	Slower    string   `placeholder:"DURATION" help:"Show only requests that took this long or longer, such as 500ms."`
	Recent    int      `default:"20" placeholder:"N" help:"Begin with up to this many errors from before the start (default ${default})."`
	Follow    bool     `short:"f" default:"true" negatable:"" help:"Go on after those errors (the default)."`
	apiFlags
}

func (c *tailCommand) query() wire.TailQuery {
	return wire.TailQuery{Recent: c.Recent, TailFilters: wire.TailFilters{
		Status: strings.Join(c.Status, ","), Errors: c.Errors, RequestID: c.RequestID, TraceID: c.TraceID, Host: strings.Join(c.Host, ","),
		Path: c.Path, Method: strings.Join(c.Method, ","), Node: strings.Join(c.Node, ","), ClientIP: c.ClientIP, Slower: c.Slower,
	}}
}

func (c *tailCommand) Validate() error {
	query := c.query()
	switch _, problem := query.Compile(); {
	case problem != nil && problem.Path != "":
		return fmt.Errorf("--%s: %s", strings.ReplaceAll(problem.Path, "_", "-"), problem.Message)
	case problem != nil:
		return errors.New(problem.Message)
	case c.Recent < 0 || c.Recent > wire.MaxRecent:
		return fmt.Errorf("--recent is %d; give 0 to %d", c.Recent, wire.MaxRecent)
	}
	return nil
}

// errTailOver ends a tail that has nothing more to do.
var errTailOver = errors.New("the tail is over")

// Run outlasts control's absence once it has begun. It ends at a signal, a closed pipe or a refusal.
func (c *tailCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	whenUnread(con.out, func() { end(errTailOver) })
	// The stream may be stuck in a write to a reader that has paused, and a signal must still end it.
	go func() { end(c.follow(ctx, client, newTailPrinter(con, c), end)) }()
	<-ctx.Done()
	if failure, ok := errors.AsType[tailFailure](context.Cause(ctx)); ok {
		return failure.error
	}
	return nil
}

// tailFailure is a reason to end with status 1.
type tailFailure struct{ error }

func (c *tailCommand) follow(ctx context.Context, client *wire.Client, printer *tailPrinter, end context.CancelCauseFunc) error {
	query := c.query()
	query.Resume = rand.Text()
	for {
		err := client.Tail(ctx, c.Name, query, func(event wire.TailEvent) error {
			err := printer.print(event)
			if err != nil {
				end(err)
			}
			return err
		})
		problem, refused := errors.AsType[*wire.Problem](err)
		refused = refused && problem.Status < http.StatusInternalServerError && problem.Status != http.StatusTooManyRequests
		if ctx.Err() != nil {
			return errTailOver
		} else if refused || !printer.begun {
			return tailFailure{err}
		}
		if printer.lose(err); !pace.Sleep(ctx, resumeEvery) {
			return errTailOver
		}
	}
}

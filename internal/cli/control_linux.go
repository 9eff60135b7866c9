package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/api"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/roster"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (c *controlCommand) Run(con *console) error {
	ctx, stop := untilStopped()
	defer stop()

	if err := outwait(c.lock); err != nil {
		return err
	}
	var listener net.Listener
	err := outwait(func() (err error) {
		listener, err = net.Listen("tcp", string(c.Admin))
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot listen on %s (%w); stop what has the address, or choose another --admin", c.Admin, errors.Unwrap(err))
	}
	defer listener.Close()
	plane, err := c.open(ctx, c.Data, string(c.Admin), true, node.NewLogger(con.err))
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	go node.ReleaseAfterBursts(ctx)
	c.greet(con, listener.Addr().(*net.TCPAddr))
	return errors.Join(plane.serve(ctx, listener, api.Options{}), plane.Close())
}

// outwait repeats a step for as long as a process that was just killed may hold a lock or a port.
func outwait(step func() error) error {
	err := step()
	for deadline := time.Now().Add(500 * time.Millisecond); err != nil && time.Now().Before(deadline); err = step() {
		time.Sleep(20 * time.Millisecond)
	}
	return err
}

// lock takes the data folder for the rest of the process's life.
func (c *controlCommand) lock() error {
	var users *roster.Roster
	err := os.MkdirAll(c.Data, 0o700)
	if err == nil {
		users, err = roster.Open(c.Data)
	}
	if err == nil {
		err = users.Lead()
	}
	if err == nil {
		// The control process of a `run` outlives a supervisor that was killed.
		if others := users.Members(node.Control.Roll()); len(others) > 0 {
			err = &roster.InUseError{PID: others[0]}
		}
	}
	if inUse, ok := errors.AsType[*roster.InUseError](err); ok {
		return fmt.Errorf("the data folder %s is %w; stop that Bulkhead, or choose another --data", c.Data, inUse)
	} else if err != nil {
		return fmt.Errorf("cannot use the data folder: %w; fix that, or choose another --data", err)
	}
	return nil
}

func (c *controlCommand) greet(con *console, bound *net.TCPAddr) {
	kept := "SQLite under " + c.Data
	if c.Database != "" {
		kept = "PostgreSQL"
	}
	con.printf("Control is running on %s, with its state in %s.", bound, kept)
	if c.TLSCert == "" {
		con.printf("It takes TLS there too. Nodes and clients trust it with --ca %s.", filepath.Join(c.Data, wire.RootFile))
	} else {
		con.printf("It takes TLS there too, with the certificate in %s.", c.TLSCert)
	}
	announceConsole(con, bound.AddrPort(), c.Data)
	con.printf("The API is at http://%s.", reachable(bound.AddrPort()))
}

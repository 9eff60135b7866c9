// Package guest is the sandbox process.
package guest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/confine"
	"github.com/bulkhead/bulkhead/internal/sandbox/engine"
)

const (
	// gcPercent also scales the garbage that a small heap may gather, here to 2 MiB. That
	// starts a collection, so it waits for up to gcWithin orders: many sandboxes get only a
	// few, and those that began together should not all collect together.
	gcPercent, gcWithin = 50, 256
	// maxStack ends the process where QuickJS recurses without counting. It is several
	// times what the engine's limit of depth comes to.
	maxStack = 64 << 20
)

// Main serves orders until its standard input ends, and returns the exit status.
func Main() int {
	runtime.GOMAXPROCS(1)
	debug.SetMaxStack(maxStack)
	in, out := streams()
	hello := &sandbox.Hello{Defences: confine.Self()}
	if err := serve(hello, in, out); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		return 1
	}
	return 0
}

// session is a sandbox's side of its two streams.
type session struct {
	engine *engine.Engine
	orders *sandbox.Reader
	out    io.Writer
	frame  []byte
	ended  chan error
	// untilGC counts down the orders before gcPercent applies.
	untilGC int
}

func serve(hello *sandbox.Hello, in io.Reader, out io.Writer) error {
	e, err := engine.New()
	if err != nil {
		return err
	}
	defer e.Close()
	if _, err := out.Write(hello.Append(nil)); err != nil {
		return err
	}
	s := &session{engine: e, orders: sandbox.NewReader(in), out: out, ended: make(chan error), untilGC: 1 + rand.IntN(gcWithin)}
	go s.work()
	if err := <-s.ended; !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// work answers orders. Once a script has grown its stack, it makes way for a new goroutine.
func (s *session) work() {
	for {
		if err := s.answer(); err != nil {
			s.ended <- err
			return
		}
		if s.untilGC--; s.untilGC == 0 {
			debug.SetGCPercent(gcPercent)
		}
		if deep := s.engine.Tidy(); deep {
			go func() {
				debug.FreeOSMemory()
				s.work()
			}()
			return
		}
	}
}

func (s *session) answer() error {
	order, err := s.orders.Order()
	if err != nil {
		return err
	}
	s.frame = s.engine.Do(order).Append(s.frame[:0])
	_, err = s.out.Write(s.frame)
	return err
}

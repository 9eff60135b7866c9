// Package engine runs scripts in QuickJS, each run from fresh state.
//
// All that a script can change lies in one heap, whose size is the memory limit. When a
// script has been loaded, with the parts of the library that it names, the heap is copied;
// before every run the copy is put back and the rest wiped. Outside the heap there are
// only stacks, which are empty between runs, and the library's Host, which forgets each run.
//
// QuickJS is not memory-safe, and a few built-ins heed no deadline. Only a confined
// process that its parent can kill should give it scripts that it does not trust.
package engine

import (
	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/library"
)

// Engine carries out a sandbox's orders. One goroutine at a time may use it.
type Engine struct {
	*machine
	names names
	blank blankEvent
	globals
	host library.Host

	// bare is the machine before any script.
	bare    *snapshot
	scripts [sandbox.Slots]*script
	// latest is the script of the latest order, and fresh says that the heap is its snapshot.
	latest *script
	fresh  bool
	orders uint64
	// rejected has the promises of this run that were rejected with nothing to catch them.
	rejected []value
}

// New returns an engine with no scripts and no data.
func New() (*Engine, error) {
	m, err := newMachine()
	if err != nil {
		return nil, err
	}
	e := &Engine{machine: m, names: newNames(m)}
	qjs.XJS_SetHostPromiseRejectionTracker(e.tls, e.runtime, callback(m, e.trackRejection), 0)
	e.host.SetData(&sandbox.Data{})
	e.blank = e.newBlankEvent()
	e.offerLibrary()
	e.bare = e.snapshot()
	return e, nil
}

// Close frees the engine's memory.
func (e *Engine) Close() { e.close() }

// Do carries out an order. The result is within the protocol's limits.
func (e *Engine) Do(order *sandbox.Order) *sandbox.Result {
	result, limit := &sandbox.Result{}, sandbox.PrepareTimeout
	if order.Verb == sandbox.Vet || order.Verb == sandbox.Run {
		limit = order.Timeout
	}
	e.watch = startWatch(limit)
	result.Failure = attempt(func() {
		switch order.Verb {
		case sandbox.SetData:
			e.host.SetData(order.Data)
		case sandbox.Compile:
			e.scripts[order.Slot] = nil
			e.scripts[order.Slot] = e.compile(order.Script)
		case sandbox.Vet, sandbox.Run:
			result.Event = e.run(order)
		}
	})
	result.Spent, result.Logs = e.watch.spent(), e.host.EndRun()
	if result.Spent >= e.watch.limit && (result.Failure == nil || result.Failure.Cause != sandbox.TimedOut) {
		result.Event, result.Failure = nil, timedOut(e.watch.limit)
	}
	if order.Verb == sandbox.Compile && result.Failure != nil && result.Failure.Cause == sandbox.TimedOut {
		result.Failure = sandbox.Fail(sandbox.TimedOut, "the script took more than %v to compile: move large tables to kv", limit)
	}
	e.deep = e.deep || result.Failure != nil && result.Failure.Cause == sandbox.OutOfStack
	return result
}

// Tidy wipes the latest run and makes ready for another of its script, which Do would
// otherwise have to. It reports whether the run has left the goroutine with a large stack.
func (e *Engine) Tidy() (deep bool) {
	if deep = e.deep; deep {
		e.dropStack()
	}
	if e.latest != nil && e.latest.ready != nil {
		e.freshen(e.latest)
	} else {
		e.strip()
	}
	return deep
}

// attempt returns the failure with which work halts, if it does.
func attempt(work func()) (failure *sandbox.Failure) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case halt:
			failure = reason.failure
		default:
			panic(reason)
		}
	}()
	work()
	return nil
}

func fail(cause sandbox.Cause, format string, args ...any) {
	panic(halt{sandbox.Fail(cause, format, args...)})
}

// run runs a script's top level and then, unless the order is to vet, its handler.
func (e *Engine) run(order *sandbox.Order) *sandbox.Event {
	s := e.scripts[order.Slot]
	if s == nil {
		fail(sandbox.NoHandler, "no script has been compiled for slot %d", order.Slot)
	}
	if s.ready == nil {
		e.watch = startWatch(sandbox.PrepareTimeout)
		e.load(s)
		e.watch = startWatch(order.Timeout)
	}
	e.freshen(s)
	e.orders++
	e.fresh, s.used, e.rejected = false, e.orders, nil

	e.must(qjs.XJS_EvalFunction(e.tls, e.context, s.topLevel))
	e.runJobs()
	handler := e.handler()
	if order.Verb == sandbox.Vet {
		return nil
	}
	returned := e.must(e.call(handler, e.newEvent(order.Event)))
	e.runJobs()
	returned = e.settled(returned)
	e.checkRejections()
	return e.readEvent(returned, order.Event)
}

// handler looks first among the globals of let and const, which the global object lacks.
func (e *Engine) handler() value {
	handler := e.must(e.get(e.state().Fglobal_var_obj, e.names.handler))
	if isNothing(handler) {
		handler = e.must(e.get(e.state().Fglobal_obj, e.names.handler))
	}
	switch {
	case isNothing(handler):
		fail(sandbox.NoHandler, "the script has no handler: declare function handler(event) at its top level")
	case !e.isFunction(handler):
		fail(sandbox.NoHandler, "handler is %s: it must be a function that takes the event", e.kindOf(handler))
	}
	return handler
}

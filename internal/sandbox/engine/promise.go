package engine

import (
	"slices"

	"modernc.org/libc"
	qjs "modernc.org/libquickjs"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// runJobs runs what promises have queued, until there is no more.
func (e *Engine) runJobs() {
	for qjs.XJS_IsJobPending(e.tls, e.runtime) != 0 {
		if qjs.XJS_ExecutePendingJob(e.tls, e.runtime, e.out) < 0 {
			e.threw(e.exception())
		}
		e.checkTime()
	}
}

// settled returns what a promise has come to, or any other value as it is.
func (e *Engine) settled(v value) value {
	switch qjs.XJS_PromiseState(e.tls, e.context, v) {
	case qjs.EJS_PROMISE_FULFILLED:
		return qjs.XJS_PromiseResult(e.tls, e.context, v)
	case qjs.EJS_PROMISE_REJECTED:
		e.threw(qjs.XJS_PromiseResult(e.tls, e.context, v))
	case qjs.EJS_PROMISE_PENDING:
		fail(sandbox.BadResult, "the handler's promise never settles: there are no timers and no network for it to wait on")
	}
	return v
}

// trackRejection is told of a promise that is rejected with no handler, and again if it gets one.
func (e *Engine) trackRejection(_ *libc.TLS, _ uintptr, promise, _ value, handled int32, _ uintptr) {
	if handled == 0 {
		e.rejected = append(e.rejected, e.hold(promise))
	} else if i := slices.Index(e.rejected, promise); i >= 0 {
		e.rejected = slices.Delete(e.rejected, i, i+1)
		e.drop(promise)
	}
}

// checkRejections halts if a promise was rejected and nothing caught it. A guard that forgot
// to await its check would otherwise let every request through, and log nothing.
func (e *Engine) checkRejections() {
	if len(e.rejected) == 0 {
		return
	}
	failure := e.failureOf(qjs.XJS_PromiseResult(e.tls, e.context, e.rejected[0]), e.latest.name)
	if failure.Cause == sandbox.Threw {
		const hint = " (in a promise that nothing awaits or catches)"
		failure.Message = sandbox.Cut(failure.Message, sandbox.MaxLogLine-len(hint)) + hint
	}
	panic(halt{failure})
}

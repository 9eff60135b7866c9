package probe

import "time"

const (
	// Every is the time between an address's probes, which do not wait for each other.
	Every = 500 * time.Millisecond
	// maxSilent is how many probes in a row may go unanswered, and maxFailed how many may fail outright.
	maxSilent, maxFailed = 3, 2
	// An address returns after leastProof good probes in a row. Each fall within steadyAfter
	// turns of its last return doubles that, up to mostProof.
	leastProof, mostProof = 2, 60
	steadyAfter           = 120
	// missesEach is how many probes in a row, for each node behind a shared address, may all reach the others.
	missesEach = 20
)

// outcome is how one probe ended. From unroutable on, each says less against the node than the last.
type outcome int

const (
	ready outcome = iota
	notReady
	// unroutable says that this machine has no route to the address.
	unroutable
	// failed is a refusal, a reset, or an answer that is not the node's.
	failed
	// timedOut may be this process's own doing, so only turns of silence count against a node.
	timedOut
	otherNode
	// unsent says that this machine lacked the means to probe.
	unsent
)

// health is the verdict on one address. It counts turns and reads no clock, so
// however long this process is paused, that is one turn.
type health struct {
	down bool
	// proven says that it has been ready. Until then, one probe decides either way.
	proven bool
	// silent, failures, misses and good count the latest probes that were so.
	silent, failures, misses, good int
	// proof is how many good probes it needs to return, and steady the turns since it did.
	proof, steady int
}

// turn is called before each probe.
func (h *health) turn() {
	if h.silent >= maxSilent {
		h.fall()
	}
	h.silent++
	h.steady++
}

// settled reports whether no verdict hangs on the next probe.
func (h *health) settled() bool { return h.silent == 0 || h.down }

// hear takes a probe's outcome. Sharers is how many nodes have the address.
func (h *health) hear(o outcome, sharers int) {
	switch o {
	case ready:
		h.silent, h.failures, h.misses = 0, 0, 0
		if h.good++; h.down && (h.good >= h.proof || !h.proven) {
			h.down, h.steady = false, 0
		}
		h.proven = true
	case notReady:
		h.silent = 0
		h.fall()
	case otherNode:
		if h.misses++; sharers > 1 && h.misses < missesEach*sharers {
			h.silent = 0
			return
		}
		fallthrough
	case failed, unroutable:
		if h.failures++; h.failures >= maxFailed || !h.proven || h.down {
			h.fall()
		}
	case timedOut:
		h.good = 0
	case unsent:
		h.silent = 0
	}
}

func (h *health) fall() {
	if h.good = 0; h.down {
		return
	}
	if h.down = true; h.steady > steadyAfter {
		h.proof = 0
	}
	h.proof = min(max(2*h.proof, leastProof), mostProof)
}

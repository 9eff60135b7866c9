// Package loan has another process run a sandbox's job. A worker borrows from its link,
// and that link from a peer's, by the same protocol.
//
// A connection carries one job at a time, and neither side trusts the other:
//
//	borrower: a head, and the order to Run or Vet
//	lender:   needScript or needData, where it lacks one
//	borrower: the order to Compile or SetData
//	lender:   done, a tail, and the result
//
// While it has a job, the lender also sends a beat every beatEvery. So one that is frozen
// is soon told from one whose job is slow. Orders and results are the sandbox's own messages.
package loan

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// What a lender says. The numbers never change.
const (
	beat byte = iota + 1
	needScript
	needData
	done
)

const (
	beatEvery = 50 * time.Millisecond
	// Silence is how long a borrower waits for a lender that says nothing.
	Silence = 3 * beatEvery
	// wayBack is the part of a job's time that each borrower keeps for the answer's journey.
	wayBack = 10 * time.Millisecond
	// maxTime bounds the time that a borrower may ask for.
	maxTime = sandbox.MaxTimeout + sandbox.Patience
	// overtime is how long an exchange may go on after its job has been given up. So data that
	// is too large to arrive in one job's time is there for the next.
	overtime = 3 * time.Second
	// maxBeats bounds those that a borrower takes for one job.
	maxBeats = int((maxTime + overtime) / beatEvery)
)

// Why a job is Unavailable.
const (
	NoLender = "no other node of the site has a sandbox to lend"
	barred   = "the tenant is suspected or quarantined, so its scripts stay in its shard"
)

var errProtocol = errors.New("it broke the protocol of loans")

// head is what a job has besides its order. The tenant's name follows it.
type head struct {
	Life         uint64
	Script, Data sandbox.Digest
	// Left stands for the deadline, since two machines share no clock.
	Left time.Duration
}

// tail is what an outcome has besides its result. The name of the node that ran it follows.
type tail struct{ Cost time.Duration }

// appendNamed appends a head or a tail, and a name of up to 255 bytes.
func appendNamed(dst []byte, fixed any, name string) []byte {
	dst, _ = binary.Append(dst, binary.LittleEndian, fixed) // both are of a fixed size
	name = sandbox.Cut(name, 255)
	return append(append(dst, byte(len(name))), name...)
}

func readNamed(in io.Reader, fixed any) (string, error) {
	var size uint8
	if err := binary.Read(in, binary.LittleEndian, fixed); err != nil {
		return "", err
	}
	if err := binary.Read(in, binary.LittleEndian, &size); err != nil {
		return "", err
	}
	name := make([]byte, size)
	_, err := io.ReadFull(in, name)
	return string(name), err
}

// Unavailable returns the outcome of a job that was not run, and may be tried elsewhere.
func Unavailable(why string) sandbox.Outcome {
	return failed(sandbox.Fail(sandbox.Unavailable, "%s", why))
}

// IsUnavailable reports whether an outcome is of that kind.
func IsUnavailable(o sandbox.Outcome) bool {
	return o.Failure != nil && o.Failure.Cause == sandbox.Unavailable
}

func failed(failure *sandbox.Failure) sandbox.Outcome {
	return sandbox.Outcome{Result: sandbox.Result{Failure: failure}}
}

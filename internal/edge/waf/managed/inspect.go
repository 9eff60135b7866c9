package managed

import (
	"github.com/corazawaf/coraza/v3/types"

	"github.com/bulkhead/bulkhead/internal/match"
)

// Request is what the rules see.
type Request struct {
	*match.Subject
	// Hidden has the header lines that the client sent and the Subject lacks, such as Connection.
	Hidden []match.Field
	// Body is at most the tuning's BodyLimit. Cut says that the request has more.
	Body []byte
	Cut  bool
	// Pause, unless nil, is called about every 200 µs of work, to let others run.
	Pause func()
}

// Inspection is one request's way through a Set. The zero value is ready, and Reset makes it so again.
type Inspection struct {
	Verdict
	set     *Set
	tuning  *Tuning
	request *Request
	tx      types.Transaction
	skipping
	feeding
}

// Request fills in the Verdict. An error is the rules' own failure, never the client's doing.
func (i *Inspection) Request(set *Set, tuning *Tuning, r *Request) error {
	i.set, i.tuning, i.request, i.tx = set, tuning, r, set.engine.NewTransaction()
	i.tx.ProcessConnection(r.Client.String(), int(r.Socket.Port()), "", int(r.ServerPort))
	i.tx.ProcessURI(string(r.Target), string(r.Method), "HTTP/"+r.Version)
	for _, fields := range [][]match.Field{r.Header, r.Hidden} {
		for _, field := range fields {
			i.tx.AddRequestHeader(string(field.Name), string(field.Value))
		}
	}
	if i.skip(types.PhaseRequestHeaders); i.tx.ProcessRequestHeaders() == nil {
		if err := i.feedBody(); err != nil {
			return err
		}
		i.skip(types.PhaseRequestBody)
		if _, err := i.tx.ProcessRequestBody(); err != nil {
			return err
		}
	}
	i.Blocked = i.tx.IsInterrupted()
	return nil
}

// Response goes on, after Request, with a response's head and the start of its body.
func (i *Inspection) Response(int, []match.Field, []byte) error { return nil }

// Reset ends the use of the request and the Verdict.
func (i *Inspection) Reset() {
	if i.tx != nil {
		_ = i.tx.Close()
	}
	*i = Inspection{}
}

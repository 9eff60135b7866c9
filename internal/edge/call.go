package edge

import (
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/phase"
	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// call is the state of one request in the pipeline. Calls are pooled with their
// scratch space, so a request allocates nothing.
type call struct {
	*session
	request *message.Request
	client  recorder
	start   time.Time
	secure  bool

	tenant *Tenant
	witness
	admission
	match  route.Match
	route  fb.Route
	routed bool
	plan   plan
	// maintenance says that the answer is a deliberate 503, and so no error.
	maintenance bool
	// explained says that the request is only being explained: it is neither cached nor compressed.
	explained bool
	// out is where a response goes: client, behind the phases that change responses.
	out message.Responder
	readAhead
	consulting
	guarding
	inspecting
	ruling
	scripting
	questioning
	vetting
	caching
	compressing
	timing
	tracing

	trip     origin.Trip
	response message.Response

	scratch
}

type scratch struct {
	host   []byte
	path   route.Path
	header message.Header
	// text holds the values that the edge makes up. It is only appended to.
	text []byte
	*reused
}

// reused is the scratch space of optional phases. Each resets its own when it runs.
type reused struct {
	subjectScratch
	bodyScratch
	guardScratch
	inspectionScratch
	ruleScratch
	actionScratch
	cacheScratch
	timingScratch
}

var calls = sync.Pool{New: func() any { return &call{scratch: scratch{reused: new(reused)}} }}

func newCall(s *session, request *message.Request, client message.Responder) *call {
	c := calls.Get().(*call)
	c.session, c.request, c.client.to, c.start = s, request, client, time.Now()
	c.client.witness, c.client.admission = &c.witness, &c.admission
	c.out = &c.client
	c.identify()
	return c
}

// keptText is the most scratch text that a pooled call keeps.
const keptText = 128 << 10

func (c *call) release() {
	c.forgetFirewall()
	c.forgetInspection()
	c.forgetBody()
	c.forgetActions()
	if c.forgetRules(); cap(c.text) > keptText {
		c.text = nil
	}
	*c = call{scratch: scratch{host: c.host[:0], path: c.path, reused: c.reused, header: c.header[:0], text: c.text[:0]}}
	calls.Put(c)
}

// finish tells the client of a failure, if it still can, and accounts for the request.
func (c *call) finish(failure *message.Failure) {
	if c.endCompression(); c.spoilt != nil {
		failure, c.spoilt = c.spoilt, nil
	} else if c.answered {
		failure = nil
	}
	switch {
	case failure == nil:
	case c.client.status != 0:
		c.client.Abort()
	case failure.Cause == message.ClientGone:
		c.client.status = failure.Cause.Status()
	default:
		if c.answerFailure(failure); c.spoilt != nil {
			c.answerFailure(failure) // this time without rules
		}
	}
	took := time.Since(c.start)
	if !c.client.passedOn {
		c.account(failure, took)
	}
	c.end(took)
	c.dismiss()
}

// recorder is the Responder that the phases see. It puts the request's identifier
// on the response, and notes what was sent.
type recorder struct {
	to        message.Responder
	id        []byte
	witness   *witness
	admission *admission
	clock     *phase.Clock
	// passedOn means that the response comes from another worker, which has done both.
	passedOn bool
	// identified means that rules have had the last word on the identifier.
	identified bool
	// hsts, unless empty, is the response's Strict-Transport-Security.
	hsts   []byte
	status int
	sent   int64
}

func (r *recorder) stamp(response *message.Response) {
	r.clock.Enter(phase.Transfer)
	if r.status = response.Status; r.passedOn {
		return
	}
	if !r.identified {
		r.identify(response)
	}
	if len(r.hsts) > 0 {
		setHSTS(response, r.hsts)
	}
}

func (r *recorder) identify(response *message.Response) {
	kept := response.Header[:0]
	for i := range response.Header {
		if response.Header[i].Known != message.XRequestID {
			kept = append(kept, response.Header[i])
		}
	}
	kept = append(kept, message.RequestIDField(r.id))
	response.Header = kept
}

func (r *recorder) Head(response *message.Response) error {
	r.stamp(response)
	return r.witness.head(r.to, response)
}

func (r *recorder) Switch(response *message.Response) (message.Tunnel, error) {
	r.stamp(response)
	return r.to.Switch(response)
}

func (r *recorder) Write(piece []byte) error {
	if r.sent += int64(len(piece)); r.sent > smallBody {
		r.admission.stream(true)
	}
	return r.to.Write(piece)
}

func (r *recorder) Flush() error {
	err := r.to.Flush()
	r.admission.stream(false)
	return err
}

func (r *recorder) Interim(response *message.Response) error { return r.to.Interim(response) }
func (r *recorder) End(trailer message.Header) error         { return r.to.End(trailer) }
func (r *recorder) Abort()                                   { r.to.Abort() }
func (r *recorder) Watch(w sock.Watcher)                     { r.to.Watch(w) }

package managed

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/corazawaf/coraza/v3/experimental"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Request is what the rules see.
type Request struct {
	*match.Subject
	// Hidden has the header lines that the client sent and the Subject lacks, such as Connection.
	Hidden []match.Field
	// URL is the target as it was sent, where that was a whole URL.
	URL []byte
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
	// sources has, for the rule that is being judged, where each argument was found.
	sources map[string]argSource
	// over says that no response is still to come.
	over bool
	skipping
	feeding
}

// Request fills in the Verdict. An error is the rules' own failure, never the client's doing.
func (i *Inspection) Request(set *Set, tuning *Tuning, r *Request) error {
	i.set, i.tuning, i.request = set, tuning, r
	// Rules see the id only as UNIQUE_ID, by which they sample.
	options := experimental.Options{ID: strconv.FormatUint(rand.Uint64(), 16), Context: carrier{context.Background(), i}}
	i.tx = set.engine.(experimental.WAFWithOptions).NewTransactionWithOptions(options)
	i.watch()
	i.tx.ProcessConnection(r.Client.String(), int(r.Socket.Port()), "", int(r.ServerPort))
	i.tx.ProcessURI(string(r.Target), string(r.Method), "HTTP/"+r.Version)
	if r.URL != nil {
		assign(i.state().Variables().RequestLine(), string(r.Method)+" "+string(r.URL)+" HTTP/"+r.Version)
	}
	i.tx.SetServerName(string(r.Host))
	for _, fields := range [][]match.Field{r.Header, r.Hidden} {
		for _, field := range fields {
			i.tx.AddRequestHeader(string(field.Name), string(field.Value))
		}
	}
	v := i.state().Variables()
	tuning.configure(v.TX(), v.RequestHeaders().Get("content-type"))
	// Coraza drops the parameters past its limit, and the rules that it comes with do not notice.
	if v.ArgumentsLimitReached().Get() == "1" {
		i.refuseIn(image.ExcludeURL, queryRule, "The query has too many parameters")
	}
	if !i.tx.IsInterrupted() && i.tx.ProcessRequestHeaders() == nil {
		if err := i.feedBody(); err != nil {
			return err
		}
	}
	if !i.tx.IsInterrupted() {
		if _, err := i.tx.ProcessRequestBody(); err != nil {
			return err
		}
	}
	i.Score, i.Threshold = i.scores("inbound")
	i.conclude(!tuning.Responses)
	return nil
}

// Response goes on, after a Request that was not blocked, with a response's head and the start
// of its body, which is not compressed. It adds to the Verdict. If it blocks, Score and
// Threshold become the response's.
func (i *Inspection) Response(status int, header []match.Field, body []byte) error {
	if i.over = true; i.Blocked || !i.tuning.Responses {
		return nil
	}
	for _, field := range header {
		i.tx.AddResponseHeader(string(field.Name), string(field.Value))
	}
	if i.tx.ProcessResponseHeaders(status, "HTTP/"+i.request.Version) == nil {
		// The body is set by hand, since Coraza would copy it twice more, into buffers that it keeps.
		if v := i.state().Variables(); InspectsResponse(v.ResponseContentType().Get()) {
			v.ResponseBody().(interface{ Set(string) }).Set(string(body))
		}
		if _, err := i.tx.ProcessResponseBody(); err != nil {
			return err
		}
	}
	if i.conclude(true); i.Blocked {
		i.Score, i.Threshold = i.scores("outbound")
	}
	return nil
}

// Resume comes before Response, for a request that has gone to its origin whatever its Verdict.
func (i *Inspection) Resume() {
	if i.Blocked && i.tx != nil {
		i.Blocked = false
		i.state().Interrupt(nil)
		i.private("lastPhase").SetInt(int64(types.PhaseRequestBody))
	}
}

// InspectsResponse reports whether Response looks at a body with this Content-Type.
func InspectsResponse(contentType string) bool {
	name, _, _ := strings.Cut(contentType, ";")
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "text/plain", "text/html", "text/xml", "application/json":
		return true
	}
	return false
}

func (i *Inspection) conclude(last bool) {
	stop := i.tx.Interruption()
	if i.Blocked = stop != nil; i.Blocked && !slices.Contains(i.Rules, stop.RuleID) {
		// A default action or an update has made a silent rule deny.
		i.Rules = append(i.Rules, stop.RuleID)
		i.Matches = append(i.Matches, Match{Rule: stop.RuleID, Denies: true})
	}
	if len(i.Rules) > 0 && (last || i.Blocked) {
		i.tx.ProcessLogging()
	}
	i.rank()
}

// scores returns the inbound or the outbound score, and its threshold.
func (i *Inspection) scores(way string) (score, threshold int) {
	for level := range max(i.tuning.Paranoia, 1) {
		score += i.number(way + "_anomaly_score_pl" + strconv.Itoa(level+1))
	}
	return score, i.number(way + "_anomaly_score_threshold")
}

func (i *Inspection) state() plugintypes.TransactionState { return i.tx.(plugintypes.TransactionState) }

// number returns a TX variable, or zero.
func (i *Inspection) number(name string) (n int) {
	if values := i.state().Variables().TX().Get(name); len(values) > 0 {
		n, _ = strconv.Atoi(values[0])
	}
	return n
}

// Reset ends the use of the request and the Verdict.
func (i *Inspection) Reset() {
	i.over = true
	i.Release()
	*i = Inspection{}
}

package waf

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/waf/challenge"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/edge/waf/rate"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Run is one request's way through a policy. The zero value is ready for Begin.
type Run struct {
	// Finding is the rule that has ended the run, or else the first that has logged the
	// request. Its Rule is empty where there is neither.
	Finding
	// Ended says that a rule has allowed or stopped the request.
	Ended bool

	policy  *Policy
	subject *match.Subject
	counter *rate.Counter
	now     time.Time
	matched []*rule
	// list and rule are the place of the next to be tested.
	list, rule int
}

// Finding is a rule that has matched, and what it saw. Nothing in it is a secret.
type Finding struct {
	Answer
	Kind Kind
	// Rule is a custom rule's name, or a managed one's id.
	Rule, Message string
	// Field is as in "header User-Agent".
	Field, Value string
	// Wait is how long the client will be over the rule's rate.
	Wait time.Duration
}

// Begin starts a request. With no counter, no rate is counted or exceeded.
func (r *Run) Begin(p *Policy, s *match.Subject, counter *rate.Counter, now time.Time) {
	r.policy, r.subject, r.counter, r.now = p, s, counter, now
}

// Reset forgets the request and its tenant, and keeps the memory.
func (r *Run) Reset() {
	clear(r.matched)
	*r = Run{matched: r.matched[:0]}
}

// Stops reports whether the verdict is that the request goes no further.
func (r *Run) Stops() bool { return r.Ended && r.Action != fb.FirewallActionAllow }

// Test goes through the rules that are left, all but the managed ones. Unless the subject has
// its body, it halts at the first whose result depends on that, and reports so: supply the
// body, and call it again.
func (r *Run) Test(hasBody bool) (needsBody bool) {
	p, s := r.policy, r.subject
	mayNeedBody := !hasBody && p.program.UsesBody()
	for ; r.list < len(p.lists); r.list, r.rule = r.list+1, 0 {
		for list := p.lists[r.list]; r.rule < len(list); {
			rule := &list[r.rule]
			if mayNeedBody && p.program.NeedsBody(rule.test, s) {
				return true
			}
			if r.rule++; p.program.Holds(rule.test, s) {
				r.meet(rule)
			}
			// Once there is an error no condition holds, so later rules would guard nothing.
			if err := s.Err(); err != nil {
				r.Finding = Finding{Answer: Answer{Status: 400}, Rule: rule.name, Message: err.Error()}
				r.Ended = true
			}
			if r.Ended {
				return false
			}
		}
	}
	return false
}

// meet deals with a rule whose conditions hold.
func (r *Run) meet(rule *rule) {
	var wait time.Duration
	if rule.limit != nil {
		if r.counter != nil {
			wait = r.counter.Count(rule.limit, r.subject, time.Now())
		}
		if wait == 0 {
			return
		}
	}
	if r.matched = append(r.matched, rule); !r.takes(rule.Action) {
		return
	}
	own := &r.policy.managed
	r.Finding = Finding{Kind: rule.kind, Rule: rule.name, Wait: wait, Answer: Answer{rule.Action, cmp.Or(rule.Status, own.Status), cmp.Or(rule.Redirect, own.Redirect)}}
	switch {
	case rule.limit != nil:
		r.Message = "over the rate of " + rule.limit.String()
	case rule.Action != fb.FirewallActionAllow: // what earns that may be a password
		r.Field, r.Value = Shown(r.policy.program.Witness(rule.test, r.subject))
	}
}

// takes reports whether a rule that has matched becomes the Finding, and ends the run if it should.
func (r *Run) takes(action fb.FirewallAction) bool {
	challenges := action == fb.FirewallActionChallenge
	if challenges && r.passed() {
		return false
	}
	r.Ended = action != fb.FirewallActionLog && (!challenges || !r.policy.Detect)
	return r.Ended || r.Rule == ""
}

// Judge takes the verdict of the managed rules, on the request or on its response.
func (r *Run) Judge(v *managed.Verdict) {
	answer := r.policy.managed
	if !v.Blocked {
		answer.Action = fb.FirewallActionLog
	}
	if !v.Blocked && len(v.Matches) == 0 || !r.takes(answer.Action) {
		return
	}
	r.Finding = Finding{Answer: answer, Kind: Managed, Rule: "managed"}
	if len(v.Matches) > 0 {
		m := &v.Matches[0]
		r.Rule, r.Message = strconv.Itoa(m.Rule), m.Message
		r.Field, r.Value = Shown(m.Field, m.Name, []byte(m.Value))
	}
}

// Client returns whom a challenge is for.
func (r *Run) Client() *challenge.Client {
	s := r.subject
	client := &challenge.Client{Host: s.Host, Address: s.Client}
	if at := slices.IndexFunc(s.Header, func(f match.Field) bool { return message.EqualFold(f.Name, "User-Agent") }); at >= 0 {
		client.UserAgent = s.Header[at].Value
	}
	return client
}

func (r *Run) passed() bool {
	client := r.Client()
	return slices.ContainsFunc(r.subject.Header, func(f match.Field) bool {
		return message.EqualFold(f.Name, "Cookie") && r.policy.Challenge.Passed(client, f.Value, r.now)
	})
}

// AppendMatched appends the names of the rules that have matched, but for managed ones, each with a comma.
func (r *Run) AppendMatched(dst []byte) []byte {
	for _, rule := range r.matched {
		dst = append(append(dst, rule.name...), ',')
	}
	return dst
}

package edge

import (
	"bytes"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/accesslog"
	"github.com/bulkhead/bulkhead/internal/edge/waf"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// verdictNames has the word in the log for each of the board's results.
var verdictNames = map[int]string{
	board.WAFPassed: "passed", board.WAFAllowed: "allowed", board.WAFLogged: "logged", board.WAFDetected: "detected",
	board.WAFBlocked: "blocked", board.WAFRedirected: "redirected", board.WAFChallenged: "challenged",
	board.WAFErrorsRefused: "error_refused", board.WAFErrorsAllowed: "error_allowed",
}

var (
	stopEvents = [...]int{fb.FirewallActionBlock: board.WAFBlocked, fb.FirewallActionRedirect: board.WAFRedirected, fb.FirewallActionChallenge: board.WAFChallenged}
	hitEvents  = [...]int{
		waf.Custom: board.WAFCustomHits, waf.Rate: board.WAFRateHits, waf.Bot: board.WAFBotHits,
		waf.Reputation: board.WAFReputationHits, waf.Managed: board.WAFManagedHits,
	}
)

// verdict returns one of the board's results, and false if the request ended before there was one.
func (c *call) verdict() (event int, reached bool) {
	found := &c.guard.Finding
	switch {
	case c.stopped:
		return stopEvents[found.Action], true
	case c.firewallError != nil && c.unguarded:
		return board.WAFErrorsAllowed, true
	case c.firewallError != nil:
		return board.WAFErrorsRefused, true
	case c.policy == nil || c.unjudged:
		return 0, false
	case found.Rule == "":
		return board.WAFPassed, true
	case found.Action == fb.FirewallActionAllow:
		return board.WAFAllowed, true
	case found.Action == fb.FirewallActionLog:
		return board.WAFLogged, true
	}
	return board.WAFDetected, true
}

func (c *call) countVerdict() {
	event, reached := c.verdict()
	if !reached {
		return
	}
	events, hit := &c.server.Self.Counters.Events, c.stopped || event == board.WAFDetected
	if events[event].Add(1); hit {
		events[hitEvents[c.guard.Kind]].Add(1)
	}
	c.weighData(hit && c.guard.Kind != waf.Rate, c.firewallError != nil)
}

// appendVerdict appends the firewall's fields to a request's line.
func (c *call) appendVerdict(attrs []slog.Attr) []slog.Attr {
	event, reached := c.verdict()
	if !reached {
		return attrs
	}
	text := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	if text("waf", verdictNames[event]); c.firewallError != nil {
		text("waf_error", c.firewallError.Error())
	}
	if found := &c.guard.Finding; found.Rule != "" {
		text("waf_rule", found.Rule)
		text("waf_action", waf.ActionName(found.Action))
		text("waf_message", found.Message)
		text("waf_field", found.Field)
		text("waf_value", found.Value)
	}
	matched := c.guard.AppendMatched(nil)
	if c.inspected && len(c.inspection.Matches) > 0 {
		attrs = append(attrs, slog.Int("waf_score", c.inspection.Score))
		for _, id := range c.inspection.Rules {
			matched = append(strconv.AppendInt(matched, int64(id), 10), ',')
		}
	}
	text("waf_matches", string(bytes.TrimSuffix(matched, []byte(","))))
	return attrs
}

// With the access log off, a worker still writes so many of the firewall's lines a second.
const tenantLines, workerLines = 10, 100

type verdictLogging struct {
	openLog sync.Once
	stderr  atomic.Pointer[accesslog.Log]
	logged  throttle
}

// throttle counts events in the current second.
type throttle struct{ second, count atomic.Int64 }

func (t *throttle) allows(now time.Time, most int64) bool { return t.next(now) <= most }

// next counts an event, and returns its number in the second.
func (t *throttle) next(now time.Time) int64 {
	if t.second.Swap(now.Unix()) != now.Unix() {
		t.count.Store(0)
	}
	return t.count.Add(1)
}

// verdictLog returns where the request's line goes on a node with no access log, or nil.
func (c *call) verdictLog() *accesslog.Log {
	s := c.server
	if event, reached := c.verdict(); !reached || event == board.WAFPassed || event == board.WAFAllowed || s.Board == nil {
		return nil
	}
	if now := time.Now(); !c.tenant.logged.allows(now, tenantLines) || !s.logged.allows(now, workerLines) {
		return nil
	}
	s.openLog.Do(func() {
		s.stderr.Store(accesslog.New(accesslog.Stderr, &s.Board.DroppedLogLines, slog.Int("worker", s.Seat)))
	})
	return s.stderr.Load()
}

// CloseLogs writes the lines that are pending.
func (s *Server) CloseLogs() {
	s.Log.Close()
	s.stderr.Load().Close()
}

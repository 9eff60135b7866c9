package crstest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/corazawaf/coraza/v3"
	middleware "github.com/corazawaf/coraza/v3/http"
	"github.com/corazawaf/coraza/v3/types"
)

// Outcome is what a server made of a stage's bytes.
type Outcome struct {
	// Status is zero if no response came.
	Status int
	// Inspected says that the request reached the firewall. Refusal is why not, if the server says.
	Inspected bool
	Refusal   string
	Rules     []int
	// Log is in ModSecurity's format, which only Coraza writes.
	Log string

	// key finds the rest, once the response has come.
	key string
}

// Meets reports whether all is as expected but the log's words. A request that the firewall
// never saw meets only a stage that expects its status, or no answer.
func (o Outcome) Meets(e Expect) bool {
	if e.Error {
		return o.Status == 0
	}
	return (o.Status == e.Status || e.Status == 0 && o.Inspected) && e.MetByRules(o.Rules)
}

// Send sends a stage on a connection of its own. Some declare more than they send, and so use up the patience.
func Send(address string, s *Stage, patience time.Duration) (o Outcome, _ error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return o, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = conn.Write(s.Raw) // a refusal may come before the end
	for from := bufio.NewReader(conn); o.Status < 200; {
		response, err := http.ReadResponse(from, &http.Request{Method: s.Request.Method})
		if err != nil {
			return Outcome{}, nil //nolint:nilerr // no answer is an outcome
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		o.Status, o.key = response.StatusCode, response.Header.Get("X-Request-Id")
	}
	return o, nil
}

// Origin answers as Reflect says.
func Origin(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	answer := Reflect(&Request{Target: r.RequestURI, Body: body})
	for _, field := range answer.Header {
		w.Header().Add(field[0], field[1])
	}
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body)
}

// Served is Plain as its users run it: Coraza's own middleware, in front of Origin, for net/http.
type Served struct {
	*Plain
	mu      sync.Mutex
	count   int
	results map[string]Result
}

func (s *Served) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count++; s.results == nil {
		s.results = map[string]Result{}
	}
	id, watched := strconv.Itoa(s.count), &watchedWAF{WAF: s.waf}
	w.Header().Set("X-Request-Id", id)
	middleware.WrapHandler(watched, http.HandlerFunc(Origin)).ServeHTTP(w, r)
	s.results[id] = watched.result
}

// Complete adds what Coraza logged to an Outcome of Send.
func (s *Served) Complete(o *Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result, found := s.results[o.key]
	o.Inspected, o.Rules, o.Log = found, result.Rules, result.Log()
	delete(s.results, o.key)
}

// watchedWAF keeps what its one transaction logs.
type watchedWAF struct {
	coraza.WAF
	types.Transaction
	result Result
}

func (w *watchedWAF) NewTransaction() types.Transaction {
	w.Transaction = w.WAF.NewTransaction()
	return w
}

func (w *watchedWAF) Close() error {
	for _, m := range w.MatchedRules() {
		if m.(interface{ Log() bool }).Log() {
			w.result.matched, w.result.Rules = append(w.result.matched, m), append(w.result.Rules, m.Rule().ID())
		}
	}
	return w.Transaction.Close()
}

// CompleteFromLog adds what the edge's access log says to Outcomes of Send, and reports whether it has them all yet.
func CompleteFromLog(path string, outcomes []*Outcome) bool {
	awaited := map[string]*Outcome{}
	for _, o := range outcomes {
		awaited[o.key] = o
	}
	delete(awaited, "")
	text, _ := os.ReadFile(path) // it is made with its first line
	for text := range bytes.Lines(text) {
		var line struct {
			ID      string `json:"request_id"`
			Verdict string `json:"waf"`
			Matches string `json:"waf_matches"`
			Detail  string `json:"error_detail"`
		}
		if json.Unmarshal(text, &line) != nil || awaited[line.ID] == nil {
			continue
		}
		o := awaited[line.ID]
		o.Inspected, o.Refusal, o.Rules = line.Verdict != "" && !strings.HasPrefix(line.Verdict, "error"), line.Detail, nil
		for name := range strings.SplitSeq(line.Matches, ",") {
			if id, err := strconv.Atoi(name); err == nil {
				o.Rules = append(o.Rules, id)
			}
		}
		delete(awaited, line.ID)
	}
	return len(awaited) == 0
}

// Tenant returns the file of a tenant that has the cases' hosts, and runs the rules as they assume.
// A malformed body is only logged, so that the rules after that one still run.
func Tenant(cases []Case, origin string) string {
	var hosts []string
	for _, c := range cases {
		for _, s := range c.Stages {
			host, _ := s.Request.Get("Host")
			if name, _, err := net.SplitHostPort(host); err == nil {
				host = name
			}
			host = strings.ToLower(strings.Trim(host, "[]"))
			if _, err := netip.ParseAddr(host); err == nil || host != "" && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-") == "" {
				hosts = append(hosts, host)
			}
		}
	}
	slices.Sort(hosts)
	return "name: suite\ndomains: " + asJSON(slices.Compact(hosts)) + "\norigins: " + origin +
		"\nwaf: {mode: detect, managed: {paranoia: 4, strict: true, responses: true, overrides: {rules: parsing, do: log}}}\n"
}

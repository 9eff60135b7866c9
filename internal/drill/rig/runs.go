package rig

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

// Run is a request and its one action, as its node's access log has it.
type Run struct {
	// Time is when the request arrived, and Status how it was answered.
	Time   time.Time `json:"time"`
	Tenant string    `json:"tenant"`
	Path   string    `json:"path"`
	Status int       `json:"status"`
	// Outcome is "ok", a cause of failure or NotRun, and Took how long the request waited for it.
	Outcome string        `json:"-"`
	Took    time.Duration `json:"-"`
	// Peer is the other node that ran it, if one did.
	Peer string `json:"-"`
}

// NotRun is the Outcome of a request that was served with no action.
const NotRun = "not run"

// OK reports whether the script ran to its end.
func (r Run) OK() bool { return r.Outcome == "ok" }

// Runs are in the order in which they were logged.
type Runs []Run

// Where returns those that fit.
func (r Runs) Where(fits func(Run) bool) Runs {
	return slices.DeleteFunc(slices.Clone(r), func(run Run) bool { return !fits(run) })
}

// Since returns those whose requests arrived at a time or later.
func (r Runs) Since(t time.Time) Runs {
	return r.Where(func(run Run) bool { return !run.Time.Before(t) })
}

// Percentile returns the time that p in 100 did not exceed, or 0 where there is no run.
func (r Runs) Percentile(p int) time.Duration {
	return percentile(r, p, func(run Run) time.Duration { return run.Took })
}

func (s *Server) accessLog() string { return s.data + ".access" }

// Runs returns all that a node of a Logged fleet has logged so far, which must not be
// changed. It belongs to one goroutine.
func (s *Server) Runs() Runs {
	file, err := os.Open(s.accessLog())
	if err != nil {
		return s.runs // the first request makes it
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, s.logRead, 1<<62)); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return slices.Clip(s.runs)
		}
		s.logRead += int64(len(line))
		if run, ok := parseRun(line); ok {
			s.runs = append(s.runs, run)
		}
	}
}

// parseRun reads a line whose actions are as in "NAME/VERSION request ok 0.2ms @node-2".
func parseRun(line []byte) (Run, bool) {
	var logged struct {
		Run
		Actions string `json:"actions"`
	}
	err := json.Unmarshal(line, &logged)
	if err == nil && logged.Actions == "" {
		logged.Outcome = NotRun
		return logged.Run, logged.Tenant != "" && logged.Status == http.StatusOK
	}
	actions, peer, _ := strings.Cut(logged.Actions, " @")
	words := strings.Fields(actions)
	if err != nil || len(words) != 4 {
		return Run{}, false
	}
	logged.Outcome, logged.Peer = words[2], peer
	logged.Took, err = time.ParseDuration(words[3])
	return logged.Run, err == nil
}

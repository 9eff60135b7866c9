package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// errorsShown counts the errors that a tail remembers, since a resumed stream begins with them again.
const errorsShown = 8192

// tailPrinter writes requests to standard output, and all else to standard error.
type tailPrinter struct {
	con     *console
	command *tailCommand
	shown   *simplelru.LRU[wire.RequestKey, struct{}]
	// begun says that a stream has been ready, and ready that this one has. lost says that the last one broke.
	begun, ready, lost bool
	// attached has the nodes that this stream is attached on.
	attached []string
	found    int
}

func newTailPrinter(con *console, command *tailCommand) *tailPrinter {
	shown, _ := simplelru.NewLRU[wire.RequestKey, struct{}](errorsShown, nil) // fails only for a size below one
	return &tailPrinter{con: con, command: command, shown: shown}
}

// print returns errTailOver or a tailFailure where the tail is to end.
func (p *tailPrinter) print(event wire.TailEvent) error {
	switch {
	case event.Request != nil:
		return p.request(event.Request)
	case event.Node != nil:
		p.node(*event.Node)
	case event.Type == wire.TailReady:
		return p.begin()
	case event.Type == wire.TailDropped:
		p.con.warnf("Dropped %s, which came too fast; narrow the tail with a filter.", count(event.Dropped, "request"))
	case event.Type == wire.TailEnd:
		return tailFailure{errors.New(event.Error)}
	}
	return nil
}

func (p *tailPrinter) node(n wire.TailNode) {
	switch {
	case n.State != wire.TailAttached:
		p.con.warnf("Node %s, so its requests are not shown.", n.Absence())
		p.attached = slices.DeleteFunc(p.attached, func(name string) bool { return name == n.Name })
	case p.ready && slices.Contains(p.attached, n.Name):
		p.con.warnf("A process on %s has ended. Its last requests may be missing.", n.Name)
	case p.ready:
		p.con.warnf("Attached on %s. Its requests until now may be missing.", n.Name)
		fallthrough
	default:
		p.attached = append(p.attached, n.Name)
	}
}

func (p *tailPrinter) begin() error {
	nodes := count(len(p.attached), "node") + when(len(p.attached) > 0, ": "+strings.Join(p.attached, ", "))
	switch c := p.command; {
	case !c.Follow && p.found == 0:
		p.con.warnf("No such error of %s is kept on %s.", c.Name, nodes)
		return errTailOver
	case !c.Follow:
		return errTailOver
	case p.begun:
		p.con.warnf("Attached again on %s. Some requests in between may be missing.", nodes)
	default:
		if c.RequestID != "" && p.found == 0 {
			p.con.warnf("That request is not among the recent errors. One that succeeded is not kept.")
		}
		p.con.warnf("Attached on %s. Showing the requests of %s as they end; Ctrl-C stops.", nodes, c.Name)
	}
	p.begun, p.ready, p.lost = true, true, false
	return nil
}

// lose says once that the stream has broken.
func (p *tailPrinter) lose(err error) {
	if !p.lost {
		p.con.warnf("bulkhead: %v; trying again", err)
	}
	p.ready, p.lost, p.attached = false, true, nil
}

func (p *tailPrinter) request(r *wire.RequestRecord) (err error) {
	if r.Cause != "" {
		if p.shown.Contains(r.Key()) {
			return nil
		}
		p.shown.Add(r.Key(), struct{}{})
	}
	p.found++
	var line bytes.Buffer
	if p.command.JSON {
		err = printPlainJSON(&console{out: &line}, r, "")
	} else {
		line.WriteString(plain(describeRequest(r)) + "\n")
	}
	if err == nil {
		_, err = line.WriteTo(p.con.out)
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
		return errTailOver
	} else if err != nil {
		return tailFailure{err}
	}
	return nil
}

// describeRequest is one line, so that grep keeps a request whole.
func describeRequest(r *wire.RequestRecord) string {
	var phases []string
	for name, ms := range r.Phases.All() {
		if *ms >= 0.005 {
			phases = append(phases, name+" "+describeMS(*ms))
		}
	}
	field := func(name, value string) string { return when(value != "", name+"="+value) }
	return joinPresent("  ",
		r.Time.UTC().Format("2006-01-02T15:04:05.000Z"), r.Node, fmt.Sprintf("%03d", r.Status), joinPresent(" ", r.Method, r.Host+r.Path),
		describeMS(r.TotalMS)+when(len(phases) > 0, " ("+strings.Join(phases, ", ")+")"),
		when(r.Cause != "", r.Cause+when(r.Culprit != "", " ("+r.Culprit+")")+when(r.Detail != "", ": "+strconv.Quote(r.Detail))),
		joinPresent(" ",
			field("origin", r.Origin), when(r.Attempts > 1, fmt.Sprintf("attempts=%d", r.Attempts)), field("cache", r.Cache),
			when(r.WAF != "passed", field("waf", r.WAF)), field("waf_rule", r.WAFRule), field("rules", r.Rules),
			field("client", r.ClientIP), field("id", r.RequestID), field("trace", r.TraceID)),
		when(r.Recent, "(earlier)"))
}

func describeMS(ms float64) string {
	switch {
	case ms >= 1000:
		return fmt.Sprintf("%.2fs", ms/1000)
	case ms >= 10:
		return fmt.Sprintf("%.0fms", ms)
	}
	return fmt.Sprintf("%.2fms", ms)
}

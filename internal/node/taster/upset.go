package taster

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// upset is why a taster did not finish an order.
type upset struct {
	// what is a verb, such as "crashed", and detail may add to it.
	what, detail string
	phase        phase
	// outside says that the image in hand cannot have been the cause.
	outside bool
}

func (u *upset) String() string {
	if u.detail == "" {
		return fmt.Sprintf("%s %s", u.what, u.phase)
	}
	return fmt.Sprintf("%s %s (%s)", u.what, u.phase, u.detail)
}

func (p *process) newUpset(what, detail string, outside bool) *upset {
	in := phase(p.progress.phase.Load())
	return &upset{what: what, detail: detail, phase: in, outside: outside || in == waiting}
}

// sent lists the signals that only another process, or the kernel for want of memory, sends.
var sent = []syscall.Signal{unix.SIGKILL, unix.SIGTERM, unix.SIGINT, unix.SIGHUP}

// postMortem explains a process that has ended by itself.
func (p *process) postMortem() *upset {
	state := p.command.ProcessState
	if state == nil {
		return p.newUpset("vanished", "", true)
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() && slices.Contains(sent, status.Signal()) {
		return p.newUpset("was ended", state.String(), true)
	}
	detail := state.String()
	if line := p.lastWords.cause(); line != "" {
		detail += ": " + line
	}
	return p.newUpset("crashed", detail, false)
}

// lastWords keeps the start of a taster's standard error, and drops the stacks that follow.
type lastWords struct{ text []byte }

func (w *lastWords) Write(p []byte) (int, error) {
	const kept = 4 << 10
	w.text = append(w.text, p[:min(len(p), kept-len(w.text))]...)
	return len(p), nil
}

// cause returns the line in which Go says why a process died, or else the first.
func (w *lastWords) cause() string {
	lines := strings.Split(strings.ToValidUTF8(string(w.text), ""), "\n")
	at := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	})
	return fmt.Sprintf("%.200s", lines[max(at, 0)])
}

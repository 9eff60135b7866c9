package edge

import (
	"fmt"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/action"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// appendRuns appends the runs of actions, as in "guard/default request ok 0.21ms", with "@NODE"
// after one that a peer has made.
func (c *call) appendRuns(dst []byte) []byte {
	for i, run := range c.chain.Runs {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = fmt.Appendf(dst, "%s/%s %s %s %gms", run.Action, run.Version, run.Hook, run.Cause, milliseconds(run.Took))
		if run.Node != "" {
			dst = append(append(dst, " @"...), run.Node...)
		}
	}
	return dst
}

// recordSkipped keeps a failed run that its request has outlived as a recent error. It keeps
// one a second, lest they push out the errors that clients have seen.
func (c *call) recordSkipped(took time.Duration) {
	for _, run := range c.chain.Runs {
		if run.Cause != 0 && c.tenant.skipped.allows(c.start, 1) {
			c.recordError(&message.Failure{Cause: message.ActionFailed, Hint: run.String() + "; the request went on without it"}, took)
		}
	}
}

// explainScript says which version of an action would run, and where.
func (c *call) explainScript(a *action.Action) string {
	var parts []string
	if version := c.chain.Version(a); version != "" {
		parts = append(parts, "version "+version)
	}
	switch {
	case a.OnRequest && a.OnResponse:
		parts = append(parts, "on the request and the response")
	case a.OnRequest:
		parts = append(parts, "on the request")
	default:
		parts = append(parts, "on the response")
	}
	if a.Required {
		return strings.Join(append(parts, "on_error fail"), ", ")
	}
	return strings.Join(append(parts, "on_error continue"), ", ")
}

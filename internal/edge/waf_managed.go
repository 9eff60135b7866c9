package edge

import (
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
)

// inspecting is a call's.
type inspecting struct{ inspected bool }

type inspectionScratch struct {
	inspection managed.Inspection
	inspectee  managed.Request
}

// inspect puts the request through the managed rules, and leaves their verdict in
// c.inspection. It waits for the rules and the body, and takes turns itself: the caller
// holds none. A failure is the client's doing or the load's, and an error the firewall's own.
func (c *call) inspect(tuning *managed.Tuning) (*message.Failure, error) {
	set, err := c.managedRules().Get()
	if err != nil {
		return nil, err
	}
	body, failure := c.readBody(tuning.BodyLimit)
	if failure != nil {
		return failure, nil
	}
	c.inspected, c.inspectee = true, managed.Request{Subject: c.subject(), Body: body}
	return nil, c.inspection.Request(set, tuning, &c.inspectee)
}

func (c *call) forgetInspection() {
	if c.inspected {
		c.inspection.Reset()
		c.inspectee = managed.Request{}
	}
}

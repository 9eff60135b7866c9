package edge

import (
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// This file injects faults, and is the only one on a node that reads an image's.
// A fault acts as a bug would: it tells nobody whose it is.

const (
	// crashDelay is the time from Start to the crash of crash_later.
	crashDelay = 5 * time.Second
	// briefly is how long a route's delayed fault waits.
	briefly = 5 * time.Millisecond
)

var errFaultsNotAllowed = errors.New(`it has a "fault", and the node runs without --allow-faults; remove the field, or start the node with that flag`)

// CheckFault returns why a node must reject an image for its fault, or nil.
func CheckFault(img *image.Image, allowFaults bool) error {
	if !allowFaults && (len(img.Fault()) > 0 || hasRouteFault(img)) {
		return errFaultsNotAllowed
	}
	return nil
}

// injectFault fires or arms an image's fault, and returns what its release is to do, or nil.
func injectFault(img *image.Image) (onRelease func()) {
	switch string(img.Fault()) {
	case tenant.CrashOnLoad:
		crash()
	case tenant.HangOnLoad:
		for {
			time.Sleep(time.Hour)
		}
	case tenant.CrashOnRelease:
		return crash
	case tenant.CrashLater:
		timer := time.AfterFunc(crashDelay, crash)
		return func() { timer.Stop() }
	}
	return nil
}

// faults is what a Tenant keeps of its routes' faults.
type faults struct{ armed bool }

// ArmRoutes lets the faults of the tenant's routes fire, where faults are allowed.
// They stand for bugs that only real traffic meets, so a taster does not call it.
func (t *Tenant) ArmRoutes(allowFaults bool) { t.armed = allowFaults && hasRouteFault(t.image) }

func hasRouteFault(img *image.Image) bool {
	var route fb.Route
	for i := range img.RoutesLength() {
		if img.Routes(&route, i); len(route.Fault()) > 0 {
			return true
		}
	}
	return false
}

// meetFault fires the fault of the request's route, if it has one.
func (c *call) meetFault() {
	if c.tenant.armed {
		c.fire()
	}
}

// meetFirewallFault fires the one that stands for a bug in the firewall.
func (c *call) meetFirewallFault() {
	if c.tenant.armed && string(c.route.Fault()) == tenant.PanicInWAF {
		panic("an injected fault")
	}
}

func (c *call) fire() {
	switch string(c.route.Fault()) {
	case tenant.Crash:
		crash()
	case tenant.Hang:
		hang()
	case tenant.Spin:
		spin()
	case tenant.Leak:
		leak()
	case tenant.CrashAfterIO:
		c.afterIO(crash)
	case tenant.HangAfterIO:
		c.afterIO(hang)
	case tenant.CrashInChild:
		c.client.to = afterResponse{c.client.to, func() { time.Sleep(briefly); crash() }}
	case tenant.SpinInChild:
		go spin()
	case tenant.LeakUnaccounted:
		leakUnaccounted()
	}
}

// afterIO fires once the origin has answered or, with no origin, after a wait.
func (c *call) afterIO(fault func()) {
	if c.route.Group() < 0 {
		time.Sleep(briefly)
	}
	c.client.to = beforeHead{c.client.to, fault}
}

// beforeHead fires a fault in place of the response.
type beforeHead struct {
	message.Responder
	fault func()
}

func (r beforeHead) Head(response *message.Response) error {
	r.fault()
	return r.Responder.Head(response)
}

// afterResponse starts a goroutine once the response has ended.
type afterResponse struct {
	message.Responder
	child func()
}

func (r afterResponse) End(trailer message.Header) error {
	err := r.Responder.End(trailer)
	go r.child()
	return err
}

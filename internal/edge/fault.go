package edge

import (
	"errors"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// This file injects faults, and is the only one on a node that reads an image's.
// A fault acts as a bug would: it tells nobody whose it is.

// crashDelay is the time from Start to the crash of crash_later.
const crashDelay = 5 * time.Second

var errFaultsNotAllowed = errors.New(`it has a "fault", and the node runs without --allow-faults; remove the field, or start the node with that flag`)

// CheckFault returns why a node must reject an image for its fault, or nil.
func CheckFault(img *image.Image, allowFaults bool) error {
	if len(img.Fault()) > 0 && !allowFaults {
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
type faults struct{}

// meetFault fires the fault of the request's route, if it has one.
func (c *call) meetFault() {}

// crash ends the process with the status of a fatal error in Go. Nothing deferred runs.
func crash() { os.Exit(2) }

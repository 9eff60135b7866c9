package handoff

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// A connection waits returnPatience for room on the way back to ingress. When a tenant
// moves, thousands may wait at once for a channel that holds about 280, so the pauses
// stay short: each round lets only that many through.
const (
	returnPatience = 2 * time.Second
	maxReturnPause = 32 * time.Millisecond
)

// Return sends a copy of a socket to ingress to be placed, and waits if the channel is full.
func Return(channel int, note *Note, fd int) error {
	data := note.Append(nil)
	for pause, waited := time.Millisecond, time.Duration(0); ; pause = min(2*pause, maxReturnPause) {
		err := Send(channel, data, fd)
		if !errors.Is(err, unix.EAGAIN) || waited > returnPatience {
			return err
		}
		time.Sleep(pause)
		waited += pause
	}
}

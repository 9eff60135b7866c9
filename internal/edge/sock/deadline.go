package sock

import (
	"net"
	"os"
	"time"
)

// instant is a time on the monotonic clock. Zero means never.
type instant int64

var epoch = time.Now()

func after(d time.Duration) instant { return max(instant(time.Since(epoch)+d), 1) }

// deadlines share one timer, which is moved only to make it earlier. A deadline
// that keeps being put off, as on a busy connection, costs no timer operation.
type deadlines struct {
	readBy, writeBy instant
	writeStall      time.Duration
	timer           *time.Timer
	alarm           instant // when timer fires
}

// await waits, with the connection locked, until *ready or until *deadline.
func (c *Conn) await(ready *bool, deadline *instant) error {
	for c.fd >= 0 {
		if *ready {
			return nil
		}
		if err := c.register(); err != nil {
			return err
		}
		if *deadline != 0 && (c.alarm == 0 || *deadline < c.alarm) {
			left := time.Duration(*deadline) - time.Since(epoch)
			if left <= 0 {
				return os.ErrDeadlineExceeded
			}
			c.setAlarm(*deadline, left)
		}
		c.wait()
	}
	return net.ErrClosed
}

func (c *Conn) wait() {
	if tell := c.onWait; tell != nil {
		tell(true)
		defer tell(false)
	}
	c.changed.Wait()
}

func (c *Conn) setAlarm(at instant, left time.Duration) {
	if c.alarm = at; c.timer == nil {
		c.timer = time.AfterFunc(left, c.ring)
	} else {
		c.timer.Reset(left)
	}
}

func (c *Conn) ring() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alarm = 0; c.watcher != nil {
		_ = c.register() // without it, a client's leaving shows at the next write
	}
	c.changed.Broadcast()
}

func (c *Conn) setDeadline(deadline *instant, to instant) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if *deadline = to; c.alarm == 0 || to < c.alarm {
		c.changed.Broadcast()
	}
}

func instantOf(t time.Time) instant {
	if t.IsZero() {
		return 0
	}
	return max(instant(t.Sub(epoch)), 1)
}

// ReadWithin sets the read deadline to d from now.
func (c *Conn) ReadWithin(d time.Duration) { c.setDeadline(&c.readBy, after(d)) }

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.setDeadline(&c.readBy, instantOf(t))
	return nil
}

// SetWriteDeadline implements net.Conn. A stall limit takes its place, if set.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	c.setDeadline(&c.writeBy, instantOf(t))
	return nil
}

// SetWriteStall fails any write of which the peer takes nothing for d. Zero is no limit.
func (c *Conn) SetWriteStall(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeStall, c.writeBy = d, 0
}

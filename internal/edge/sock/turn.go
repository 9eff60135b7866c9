package sock

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Yield gives a turn to every connection that is ready. Go itself looks at the
// network only when nothing is runnable, or after 10 ms.
func Yield() {
	if p, err := processPoller(); err == nil {
		p.poll()
	}
	runtime.Gosched()
}

// Left asks the kernel whether the peer will send no more. It is true once closed.
func (c *Conn) Left() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fd < 0 || c.ended {
		return true
	}
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(c.fd), Events: unix.POLLRDHUP}}, 0)
	return err == nil && ready > 0
}

// Evict closes the connection, and tells its watcher as if the peer had left. If
// abrupt, the peer sees a failure and not an end.
func (c *Conn) Evict(abrupt bool) {
	c.notify(unix.EPOLLHUP)
	if abrupt {
		c.Reset()
	} else {
		_ = c.Close()
	}
}

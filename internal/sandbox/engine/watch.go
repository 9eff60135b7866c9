package engine

import "time"

var epoch = time.Now()

func wallTime() time.Duration { return time.Since(epoch) }

// watch measures an order's processor time. That clock takes a system call, so until the
// limit could have been reached, only the wall clock is read.
type watch struct {
	limit time.Duration
	// began is by the wall clock, and had is the processor time until then.
	began, had time.Duration
	// due is the earliest that the limit can be reached, and looked the latest look.
	due, looked time.Duration
	// stride is how many of its steps the engine may take before the next look.
	stride  int32
	expired bool
}

const (
	longestStride = 256
	slowStride    = 250 * time.Microsecond
)

func startWatch(limit time.Duration) watch {
	now := wallTime()
	return watch{limit: limit, began: now, had: processorTime(), due: now + limit, looked: now, stride: 8}
}

// look reports whether the time is up. A step may be a jump or a call that takes
// milliseconds, so strides grow only while they are quick.
func (w *watch) look() bool {
	now := wallTime()
	if now >= w.due && !w.expired {
		left := w.limit - (processorTime() - w.had)
		w.due, w.expired = now+left, left <= 0
	}
	if w.stride = min(2*w.stride, longestStride); w.expired || now-w.looked > slowStride {
		w.stride = 1
	}
	w.looked = now
	return w.expired
}

// spent returns the wall time, unless that is long enough to have included a wait.
func (w *watch) spent() time.Duration {
	wall := wallTime() - w.began
	if wall < slowStride {
		return wall
	}
	return min(wall, processorTime()-w.had)
}

package h2

import (
	"time"

	"golang.org/x/net/http2"
)

// Accountant is a message.Handler that hears what a connection costs beside its requests.
type Accountant interface {
	// Hold adds to the bytes of uploads that are queued, or takes some away. It must not wait.
	Hold(bytes int)
	// Wasted reports frames that served no request, and streams that were reset before
	// the handler heard of them. While it waits, the connection is not read.
	Wasted(frames, resets int)
}

const (
	// A client may send spareFrames that make no request, and earns more: framesPerUse
	// with each request and each piece of a body, and one each frameEvery.
	spareFrames  = 1000
	framesPerUse = 4
	frameEvery   = 100 * time.Millisecond
	// What it sends beyond that is waste. It may waste wasteBurst, and one more every wasteEvery.
	wasteBurst = 20_000
	wasteEvery = time.Millisecond
	// reportEvery is how much waste is worth a report before the input runs dry.
	reportEvery = 64
	// maxBlock bounds the frames of one header block, however little they hold.
	maxBlock    = 4 * maxHeaderList
	frameHeader = 9
)

// waste is the account of frames that make no request. The connection's lock guards it.
type waste struct {
	// used is how many spare frames have been, and earnedAt when time last earned some.
	used     int
	earnedAt time.Time
	debt     debt
	// These are yet to be reported.
	frames, resets int
}

func (w *waste) earn() { w.used = max(w.used-framesPerUse, 0) }

// spend accounts for frames that made no request.
func (w *waste) spend(frames int) error {
	if w.used += frames; w.used <= spareFrames {
		return nil
	}
	now := time.Now()
	if earned := now.Sub(w.earnedAt) / frameEvery; earned > 0 {
		w.used, w.earnedAt = w.used-int(min(earned, spareFrames)), now
	}
	over := max(w.used-spareFrames, 0)
	w.used, w.frames = w.used-over, w.frames+over
	return w.debt.charge(now, time.Duration(over)*wasteEvery, wasteBurst*wasteEvery)
}

// weigh accounts for a frame before it is acted on. size includes any CONTINUATION frames.
func (c *ServerConn) weigh(header http2.FrameHeader, frame http2.Frame, size int) error {
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		extra := size - int(header.Length)
		for i := 0; i < len(f.Fields) && extra > 0; i++ {
			extra -= int(f.Fields[i].Size())
		}
		if f.StreamID <= c.lastID || c.closed {
			extra = max(extra, 0) + frameHeader
		}
		return c.waste.spend(max(extra, 0) / frameHeader)
	case *http2.DataFrame:
		if len(f.Data()) > 0 && c.open[f.StreamID] != nil {
			c.waste.earn()
			return nil
		}
		if len(f.Data()) >= frameSize/16 { // it was on its way when its stream ended
			return nil
		}
	}
	return c.waste.spend(1)
}

// report tells the accountant of waste, if there is at least so much. It needs the
// lock, and gives it up meanwhile.
func (c *ServerConn) report(least int) {
	frames, resets := c.waste.frames, c.waste.resets
	if frames+resets < least {
		return
	}
	if c.waste.frames, c.waste.resets = 0, 0; c.accountant != nil {
		c.mu.Unlock()
		defer c.mu.Lock()
		c.accountant.Wasted(frames, resets)
	}
}

func (c *ServerConn) hold(bytes int) {
	if c.accountant != nil {
		c.accountant.Hold(bytes)
	}
}

// debt is the time at which what has been done so far will have been earned.
type debt struct{ repaid time.Time }

func (d *debt) charge(now time.Time, cost, limit time.Duration) error {
	if d.repaid.Before(now) {
		d.repaid = now
	}
	if d.repaid = d.repaid.Add(cost); d.repaid.Sub(now) > limit {
		return errCalmDown
	}
	return nil
}

// A client may cause resetBurst resets, and one more every resetEvery. A reset stream
// does not count against maxStreams, yet it has cost a request. One that the client
// cancels after its answer has begun, or after cancelAfter, is an ordinary request,
// and each of those earns a reset.
const (
	resetBurst  = 1000
	resetEvery  = 5 * time.Millisecond
	cancelAfter = 500 * time.Microsecond
)

type resets struct {
	// recent lists the streams that this side reset last, whose frames may still come.
	recent []uint32
	debt   debt
}

func (r *resets) charge() error { return r.debt.charge(time.Now(), resetEvery, resetBurst*resetEvery) }

func (r *resets) earn() {
	if !r.debt.repaid.IsZero() {
		r.debt.repaid = r.debt.repaid.Add(-resetEvery)
	}
}

// onReset acts on a client's reset of an open stream.
func (c *ServerConn) onReset(x *exchange) error {
	c.cancel(x)
	if x.answered || x.started && time.Since(epoch)-x.opened > cancelAfter {
		c.resets.earn()
		return nil
	}
	return c.resets.charge()
}

var epoch = time.Now()

package h2

import (
	"errors"
	"slices"

	"golang.org/x/net/http2"

	"github.com/bulkhead/bulkhead/internal/edge/crew"
)

var (
	errProtocol    = http2.ConnectionError(http2.ErrCodeProtocol)
	errFlowControl = http2.ConnectionError(http2.ErrCodeFlowControl)
	errCalmDown    = http2.ConnectionError(http2.ErrCodeEnhanceYourCalm)
)

// handle acts on one frame, or on the error that reading it gave. It returns an
// error only where that ends the connection.
func (c *ServerConn) handle(header http2.FrameHeader, frame http2.Frame, size int, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report(reportEvery)
	// A client that asks for answers and reads none is not read either.
	for len(c.pending) > readerLimit && !c.broken {
		c.changed.Wait()
	}
	if err == nil {
		err = c.weigh(header, frame, size)
	}
	if err == nil {
		err = c.dispatch(frame)
	}
	if err == nil {
		return nil
	}
	violation, ok := errors.AsType[http2.StreamError](err)
	if !ok {
		return err
	}
	if header.Type == http2.FrameHeaders && header.StreamID%2 == 1 {
		// An error that is not in the fields leaves them undecoded, and HPACK out of step.
		if frame == nil && violation.Cause == nil {
			return errProtocol
		}
		c.lastID = max(c.lastID, header.StreamID)
	}
	if c.isIdle(header.StreamID) {
		return http2.ConnectionError(violation.Code)
	}
	if header.Type == http2.FrameHeaders && c.open[header.StreamID] == nil {
		c.waste.resets++
	}
	c.reset(header.StreamID, violation.Code)
	return c.resets.charge()
}

func (c *ServerConn) isIdle(id uint32) bool { return id%2 == 0 || id > c.lastID && !c.closed }

func streamError(code http2.ErrCode) error { return http2.StreamError{Code: code} }

func (c *ServerConn) dispatch(frame http2.Frame) error {
	if settings, ok := frame.(*http2.SettingsFrame); ok && !settings.IsAck() {
		return c.onSettings(settings)
	}
	if !c.greeted {
		return errProtocol
	}
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		return c.onHeaders(f)
	case *http2.DataFrame:
		return c.onData(f)
	case *http2.WindowUpdateFrame:
		return c.onWindowUpdate(f)
	case *http2.RSTStreamFrame:
		if c.isIdle(f.StreamID) {
			return errProtocol
		}
		if x := c.open[f.StreamID]; x != nil {
			return c.onReset(x)
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			c.writeFrame(http2.FramePing, http2.FlagPingAck, 0, f.Data[:])
			c.flush()
		} else if c.draining && f.Data == drainPing {
			c.stopTaking()
		}
	case *http2.PriorityFrame:
		if f.StreamDep == f.StreamID {
			return streamError(http2.ErrCodeProtocol)
		}
	case *http2.PushPromiseFrame:
		return errProtocol
	}
	return nil
}

func (c *ServerConn) onSettings(f *http2.SettingsFrame) error {
	before := c.initialWindow
	err := f.ForeachSetting(func(setting http2.Setting) error {
		switch setting.ID {
		case http2.SettingInitialWindowSize:
			c.initialWindow = int64(setting.Val)
		case http2.SettingHeaderTableSize:
			c.emptyTable = true
		}
		return setting.Valid()
	})
	if err != nil {
		return err
	}
	for _, x := range c.open {
		if x.sendWindow += c.initialWindow - before; x.sendWindow > maxWindow {
			return errFlowControl
		}
	}
	if !c.greeted {
		c.greeted = true
		c.setDeadline()
	}
	c.writeFrame(http2.FrameSettings, http2.FlagSettingsAck, 0, nil)
	c.flush()
	c.changed.Broadcast()
	return c.resets.charge() // it has cost a pass over every stream
}

func (c *ServerConn) onWindowUpdate(f *http2.WindowUpdateFrame) error {
	window, overflow := &c.sendWindow, error(errFlowControl)
	if x := c.open[f.StreamID]; x != nil {
		window, overflow = &x.sendWindow, errStreamFlowControl
	} else if f.StreamID != 0 && c.isIdle(f.StreamID) {
		return errProtocol
	} else if f.StreamID != 0 {
		return nil
	}
	if *window <= 0 {
		c.changed.Broadcast()
	}
	if *window += int64(f.Increment); *window > maxWindow {
		return overflow
	}
	return nil
}

var errStreamFlowControl = streamError(http2.ErrCodeFlowControl)

func (c *ServerConn) onHeaders(f *http2.MetaHeadersFrame) error {
	id := f.StreamID
	switch x := c.open[id]; {
	case id%2 == 0:
		return errProtocol
	case f.HasPriority() && f.Priority.StreamDep == id:
		return streamError(http2.ErrCodeProtocol)
	case x != nil:
		return x.body.onTrailer(f)
	case slices.Contains(c.resets.recent, id), c.closed && id > c.lastID:
		return nil
	case id <= c.lastID:
		return errProtocol
	case len(c.open) >= maxStreams || c.running >= 2*maxStreams:
		return streamError(http2.ErrCodeRefusedStream)
	}
	c.lastID = id
	x := newExchange(c, id)
	if !x.read(f) {
		x.release()
		return streamError(http2.ErrCodeProtocol)
	}
	c.open[id] = x
	c.waste.earn()
	if c.running++; c.running == 1 {
		c.setDeadline()
	}
	crew.Go(x.run)
	return nil
}

func (c *ServerConn) onData(f *http2.DataFrame) error {
	if c.isIdle(f.StreamID) {
		return errProtocol
	}
	size := int(f.Length)
	if !c.receive.take(size) {
		return errFlowControl
	}
	x := c.open[f.StreamID]
	if x == nil {
		if c.refund(0, &c.receive, size); slices.Contains(c.resets.recent, f.StreamID) || f.StreamID > c.lastID {
			return nil
		}
		return streamError(http2.ErrCodeStreamClosed)
	}
	err := x.body.onData(f)
	if err == nil {
		size -= len(f.Data()) // the rest is padding
	}
	c.refund(0, &c.receive, size)
	return err
}

// reset ends a stream from this side.
func (c *ServerConn) reset(id uint32, code http2.ErrCode) {
	c.writeNumber(http2.FrameRSTStream, id, uint32(code))
	if len(c.resets.recent) == maxStreams {
		c.resets.recent = slices.Delete(c.resets.recent, 0, 1)
	}
	c.resets.recent = append(c.resets.recent, id)
	if x := c.open[id]; x != nil {
		c.cancel(x)
	}
}

// cancel closes a stream, and makes all that its handler does from now on fail.
func (c *ServerConn) cancel(x *exchange) {
	if delete(c.open, x.id); !x.started {
		c.waste.resets++
	}
	x.cancelled = true
	x.body.drop()
	if x.watcher != nil {
		x.watcher.Gone(true)
	}
	c.changed.Broadcast()
}

// refundAt is how much of a window is worth a WINDOW_UPDATE.
const refundAt = 64 << 10

// inflow is a window that the client sends into.
type inflow struct {
	left int
	// owed has been consumed, and not yet given back.
	owed int
}

func (w *inflow) take(n int) bool {
	w.left -= n
	return w.left >= 0
}

func (c *ServerConn) refund(id uint32, w *inflow, n int) {
	if w.owed += n; w.owed >= refundAt {
		c.writeNumber(http2.FrameWindowUpdate, id, uint32(w.owed))
		w.left, w.owed = w.left+w.owed, 0
	}
}

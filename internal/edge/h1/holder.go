package h1

// Holder is told of memory that a connection keeps while it waits for its client.
type Holder interface {
	// Hold adds bytes, or takes them away.
	Hold(bytes int)
}

// stalling is a source that reports the large buffer of a head or body that has stalled.
type stalling struct {
	source
	in     *reader
	holder Holder
}

// ReportTo has the connection report to holder. It must come before Serve.
func (c *ServerConn) ReportTo(holder Holder) { c.in.source = &stalling{c.in.source, &c.in, holder} }

func (m *stalling) AwaitRead() error {
	if size := len(m.in.buffer); size > smallBuffer {
		m.holder.Hold(size)
		defer m.holder.Hold(-size)
	}
	return m.source.AwaitRead()
}

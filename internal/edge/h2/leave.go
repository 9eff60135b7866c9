package h2

// Leave asks the client to use another connection. Requests that it has sent are served.
func (x *exchange) Leave() { x.conn.Drain() }

package wire

import "net/http"

// NewClientOver returns a client, with no token, whose calls all go to transport.
func NewClientOver(transport http.RoundTripper) *Client {
	const base = "http://control"
	return &Client{base: base, servers: &servers{list: []*server{{base: base}}}, http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

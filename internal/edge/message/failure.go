package message

import (
	"net/http"
	"strconv"
	"time"
)

// Culprit is the party at fault.
type Culprit uint8

// The parties to a request.
const (
	Client Culprit = iota
	Origin
	TenantConfig
	Edge
)

func (c Culprit) String() string { return [...]string{"client", "origin", "tenant", "edge"}[c] }

// Cause is a kind of failure. The table below is the one place where failures
// become statuses.
type Cause uint8

// The causes. Their numbers index counters on the board.
const (
	BadRequest Cause = iota
	RequestTimeout
	BodyTooLarge
	TargetTooLong
	HeadTooLarge
	ExpectationFailed
	NotImplemented
	VersionNotSupported
	ClientGone
	UnknownHost
	NoRoute
	Misdirected
	Loop
	DNSError
	DNSTimeout
	AddressProhibited
	Unroutable
	ConnectionRefused
	ConnectTimeout
	TLSCertificate
	TLSProtocol
	ConnectionTerminated
	ResponseTimeout
	ResponseStalled
	ResponseIncomplete
	ResponseHeadTooLarge
	BadResponse
	Unloadable
	Overloaded
	RateLimited
	OverQuota
	Blocked
	Forbidden
	SwitchedOff
	NotCached
	ActionFailed
	Unavailable
	// Causes is the number of causes.
	Causes
)

var causes = [Causes]struct {
	status  int
	culprit Culprit
	name    string // an error type of RFC 9209
}{
	BadRequest:           {400, Client, "http_request_error"},
	RequestTimeout:       {408, Client, "http_request_error"},
	BodyTooLarge:         {413, Client, "http_request_error"},
	TargetTooLong:        {414, Client, "http_request_error"},
	HeadTooLarge:         {431, Client, "http_request_error"},
	ExpectationFailed:    {417, Client, "http_request_error"},
	NotImplemented:       {501, Client, "http_request_error"},
	VersionNotSupported:  {505, Client, "http_request_error"},
	ClientGone:           {499, Client, "http_request_error"},
	UnknownHost:          {404, Client, "destination_not_found"},
	NoRoute:              {404, Client, "destination_not_found"},
	Misdirected:          {421, Client, "http_request_denied"},
	Loop:                 {502, TenantConfig, "proxy_loop_detected"},
	DNSError:             {502, Origin, "dns_error"},
	DNSTimeout:           {502, Origin, "dns_timeout"},
	AddressProhibited:    {502, TenantConfig, "destination_ip_prohibited"},
	Unroutable:           {502, Origin, "destination_ip_unroutable"},
	ConnectionRefused:    {502, Origin, "connection_refused"},
	ConnectTimeout:       {504, Origin, "connection_timeout"},
	TLSCertificate:       {502, Origin, "tls_certificate_error"},
	TLSProtocol:          {502, Origin, "tls_protocol_error"},
	ConnectionTerminated: {502, Origin, "connection_terminated"},
	ResponseTimeout:      {504, Origin, "http_response_timeout"},
	ResponseStalled:      {504, Origin, "connection_read_timeout"},
	ResponseIncomplete:   {502, Origin, "http_response_incomplete"},
	ResponseHeadTooLarge: {502, Origin, "http_response_header_section_size"},
	BadResponse:          {502, Origin, "http_protocol_error"},
	Unloadable:           {503, Edge, "proxy_configuration_error"},
	Overloaded:           {503, Edge, "connection_limit_reached"},
	RateLimited:          {429, Client, "http_request_denied"},
	OverQuota:            {429, Client, "connection_limit_reached"},
	Blocked:              {503, Client, "http_request_denied"},
	Forbidden:            {403, Client, "http_request_denied"},
	SwitchedOff:          {503, Edge, "proxy_internal_error"},
	NotCached:            {504, Client, "proxy_internal_response"},
	ActionFailed:         {503, TenantConfig, "proxy_internal_error"},
	Unavailable:          {502, Origin, "destination_unavailable"},
}

// Status is the status that the client gets. 499 is only ever logged.
func (c Cause) Status() int { return causes[c].status }

// Culprit is the party at fault.
func (c Cause) Culprit() Culprit { return causes[c].culprit }

// String returns the cause as an error type of RFC 9209.
func (c Cause) String() string { return causes[c].name }

// Retry says whether a request that failed may be sent again.
type Retry uint8

// The retry verdicts.
const (
	// Never: another attempt would do harm, or no good.
	Never Retry = iota
	// IfIdempotent: the request may have arrived.
	IfIdempotent
	// Always: no origin saw the request.
	Always
)

// Failure is why a request was not served.
type Failure struct {
	Cause Cause
	Retry Retry
	// Hint is fixed text that the client may see.
	Hint string
	// Err is for the operator alone: it may name private addresses.
	Err error
	// RetryAfter is when the client may try again. For a 429 or a shed request, zero is a second.
	RetryAfter time.Duration
}

// Refusal returns a failure that is explained to the client.
func Refusal(cause Cause, hint string) *Failure { return &Failure{Cause: cause, Hint: hint} }

// Detail returns all that is known beyond the cause.
func (f *Failure) Detail() string {
	if f.Err != nil {
		return f.Err.Error()
	}
	return f.Hint
}

func (f *Failure) Error() string { return f.Cause.String() + ": " + f.Detail() }

func (f *Failure) Unwrap() error { return f.Err }

// Response returns the answer that a client gets, and its body.
func (f *Failure) Response() (Response, []byte) {
	status := f.Cause.Status()
	proxyStatus, body := "bulkhead; error="+f.Cause.String(), http.StatusText(status)+": "
	if f.Hint != "" {
		proxyStatus += `; details="` + f.Hint + `"`
		body += f.Hint + "\n"
	} else {
		body += f.Cause.String() + "\n"
	}
	response := Response{Status: status, Length: int64(len(body)), Header: Header{
		NewField([]byte("Content-Type"), []byte("text/plain; charset=utf-8")),
		NewField([]byte("Cache-Control"), []byte("no-store")),
		NewField([]byte("Proxy-Status"), []byte(proxyStatus)),
	}}
	if f.RetryAfter > 0 || status == http.StatusTooManyRequests || f.Cause == Overloaded {
		seconds := max((f.RetryAfter+time.Second-1)/time.Second, 1)
		response.Header = append(response.Header, NewField([]byte("Retry-After"), strconv.AppendInt(nil, int64(seconds), 10)))
	}
	return response, []byte(body)
}

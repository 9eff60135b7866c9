package wire

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// TailEvent is one server-sent event of GET /v1/tenants/{name}/tail.
type TailEvent struct {
	Type    string         `json:"type" enum:"request,node,ready,dropped,end"`
	Request *RequestRecord `json:"request,omitempty"`
	Node    *TailNode      `json:"node,omitempty"`
	// Dropped counts the selected requests that were left out since the last such event.
	Dropped int `json:"dropped,omitempty"`
	// Error is why the tail has ended for good.
	Error string `json:"error,omitempty"`
}

// The types of a TailEvent. TailReady follows the recent errors and each node's first state.
const (
	TailRequest = "request"
	TailNodeIs  = "node"
	TailReady   = "ready"
	TailDropped = "dropped"
	TailEnd     = "end"
)

// TailNode says whether a node's requests are being seen.
type TailNode struct {
	Name  string `json:"name"`
	State string `json:"state" enum:"attached,silent,down,outdated"`
}

// The states of a TailNode. A silent one reports to control, and does not answer the watch.
// An outdated one runs a release from before tails.
const (
	TailAttached = "attached"
	TailSilent   = "silent"
	TailDown     = "down"
	TailOutdated = "outdated"
)

// Absence says why a node that is not attached shows nothing, as in "edge-1 is down".
func (n TailNode) Absence() string {
	switch n.State {
	case TailDown:
		return n.Name + " is down"
	case TailOutdated:
		return n.Name + " needs an upgrade"
	}
	return n.Name + " does not answer"
}

// TailQuery is the query of GET /v1/tenants/{name}/tail.
type TailQuery struct {
	TailFilters
	Recent int `query:"recent" default:"20" minimum:"0" maximum:"100" doc:"How many errors from before the start to send first."`
	// Resume is up to the client, as long as it is hard to repeat by chance.
	Resume string `header:"Last-Event-ID" maxLength:"64" doc:"The id of a stream that broke, whose place this one takes."`
}

// Values returns the query's parameters.
func (q *TailQuery) Values() url.Values {
	values := url.Values{"recent": {strconv.Itoa(q.Recent)}, "errors": {strconv.FormatBool(q.Errors)}}
	for name, value := range map[string]string{
		"status": q.Status, "request_id": q.RequestID, "trace_id": q.TraceID, "host": q.Host, "path": q.Path,
		"method": q.Method, "node": q.Node, "client_ip": q.ClientIP, "slower": q.Slower,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values
}

const (
	// EventStreamType is the media type of server-sent events.
	EventStreamType = "text/event-stream"
	// tailSilence is how long a stream may be without even a comment.
	tailSilence = 4 * WatchEvery
)

// Tail passes one stream's events to each, until that fails, ctx ends or the stream breaks. It
// always returns an error, and leaves the next address preferred if this one has failed.
func (c *Client) Tail(ctx context.Context, name string, query TailQuery, each func(TailEvent) error) (err error) {
	for range c.servers.list {
		index, began := c.servers.preferred.Load(), false
		there := *c
		there.base = c.servers.list[index].base
		err = there.tail(ctx, name, query, func(e TailEvent) error { began = true; return each(e) })
		if problem, ok := errors.AsType[*Problem](err); ctx.Err() != nil || ok && problem.Status < http.StatusInternalServerError {
			break
		}
		if c.servers.preferred.CompareAndSwap(index, (index+1)%int32(len(c.servers.list))); began {
			break
		}
	}
	return err
}

func (c *Client) tail(ctx context.Context, name string, query TailQuery, each func(TailEvent) error) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	silence := time.AfterFunc(tailSilence, func() { abandon(errSilent) })
	defer silence.Stop()
	request, err := c.prepare(ctx, call{method: http.MethodGet, path: documentPath(TenantRef(name)) + "/tail", query: query.Values()})
	if err != nil {
		return err
	}
	request.Header.Set("Accept", EventStreamType)
	request.Header.Set("Last-Event-ID", query.Resume)
	response, err := c.http.Do(request)
	if err != nil {
		return c.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), EventStreamType) {
		return c.refusal(response)
	}
	for lines := bufio.NewReader(response.Body); ; silence.Reset(tailSilence) {
		line, err := lines.ReadBytes('\n')
		if silence.Stop(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("the API at %s has closed the stream", c.base)
		} else if err != nil {
			return c.unreachable(err)
		}
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			var event TailEvent
			if err := json.Unmarshal(data, &event); err != nil {
				return fmt.Errorf("the stream from %s is not the API's (%w); check that this is Bulkhead's admin address", c.base, err)
			}
			if err := each(event); err != nil {
				return err
			}
		}
	}
}

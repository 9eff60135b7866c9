package cache

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/cache/spec"
	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/match"
)

const sampleBody = "a sample response\n"

// Probe puts a known-good request through the cache. It depends on no tenant.
func Probe() error {
	return (&Policy{Overrides: spec.Overrides{TTL: spec.Unset, DefaultTTL: spec.Unset}, obeyClients: true}).Taste()
}

// Taste takes a miss, a hit, a range and a validation through a cache in memory, under the policy.
func (p *Policy) Taste() error {
	var kitchen kitchen
	defer kitchen.Wait()
	store := NewStore(depot.Open(depot.Options{}).Partition("", 1<<20), nil, &kitchen, new(board.Counters))
	target, host := []byte("/sample?b=2&a=1"), []byte("sample.invalid")
	for _, course := range [...]struct{ name, value, want string }{
		{"Accept", "*/*", sampleBody},
		{"Accept", "text/plain", sampleBody},
		{"Range", "bytes=2-7", sampleBody[2:8]},
		{"Cache-Control", "no-cache", sampleBody},
	} {
		var got plate
		var x Exchange
		trip := origin.Trip{Client: &got, Start: time.Now()}
		trip.Request = message.Request{Method: getMethod, Target: target, Host: host, Header: message.Header{field(course.name, course.value)}}
		subject := match.Subject{Request: match.Request{Method: getMethod, Target: target, Authority: host, Host: host}}
		x.Order = Order{Store: store, Policy: p, Trip: &trip, Origin: &kitchen, Owner: &kitchen, Host: host, Path: target[:7], Subject: &subject}
		failure := x.Serve()
		x.Reset()
		if kitchen.Wait(); failure != nil {
			return failure
		}
		if kitchen.err != nil {
			return kitchen.err
		}
		if got.body.String() != course.want {
			return fmt.Errorf("a request with %s got %q in place of %q", course.name, got.body.Bytes(), course.want)
		}
	}
	return nil
}

func field(name, value string) message.Field { return message.NewField([]byte(name), []byte(value)) }

// kitchen is the Origin, the Owner and the Keeper of a tasting.
type kitchen struct {
	sync.WaitGroup
	err error
}

func (*kitchen) Name() []byte   { return nil }
func (*kitchen) Cookie() string { return "" }
func (*kitchen) Draining() bool { return false }
func (*kitchen) Refreshed(bool) {}

func (k *kitchen) Go(job func()) {
	k.WaitGroup.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				k.err = fmt.Errorf("panic: %v", cause)
			}
		}()
		job()
	})
}

func (*kitchen) Forward(t *origin.Trip) *message.Failure {
	response := message.Response{Status: 200, Length: int64(len(sampleBody)), Header: message.Header{
		field("Cache-Control", "max-age=60"), field("ETag", `"sample"`), field("Vary", "Accept-Encoding"),
	}}
	body := []byte(sampleBody)
	if t.Request.Header.Find("If-None-Match") != nil {
		response.Status, body = 304, nil
	}
	if err := errors.Join(t.Client.Head(&response), t.Client.Write(body), t.Client.End(nil)); err != nil {
		return clientGone(err)
	}
	return nil
}

// plate is the client of a tasting.
type plate struct {
	message.Responder
	body bytes.Buffer
}

func (*plate) Head(*message.Response) error { return nil }
func (*plate) Flush() error                 { return nil }
func (*plate) End(message.Header) error     { return nil }
func (*plate) Watch(sock.Watcher)           {}

func (p *plate) Write(piece []byte) error {
	_, err := p.body.Write(piece)
	return err
}

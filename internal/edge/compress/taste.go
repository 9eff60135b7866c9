package compress

import (
	"bytes"
	"errors"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/depot"
	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// Taste streams a response that the policy covers through it, for a client that takes any coding.
func (p *Policy) Taste() error {
	var to sink
	field := func(name, value string) message.Header {
		return message.Header{message.NewField([]byte(name), []byte(value))}
	}
	r := Responder{
		Responder: &to, Policy: p, Owner: alone{}, Quota: new(Quota),
		Request: &message.Request{Method: []byte("GET"), Version: message.HTTP11, Header: field("Accept-Encoding", "*")},
	}
	defer r.Release()
	response := message.Response{Status: 200, Length: message.UnknownLength, Header: field("Content-Type", strings.ReplaceAll(p.types[0], "*", "a/b"))}
	err := errors.Join(r.Head(&response), r.Write([]byte("A taste, and a second taste.")), r.Flush(), r.End(nil))
	if err == nil && to.body.Len() == 0 {
		return errors.New("compression lost a body")
	}
	return err
}

// sink is a client that keeps a response.
type sink struct {
	message.Responder
	head message.Response
	body bytes.Buffer
}

func (s *sink) Head(response *message.Response) error {
	s.head = *response
	return nil
}

func (s *sink) Write(piece []byte) error {
	_, err := s.body.Write(piece)
	return err
}

func (*sink) Flush() error             { return nil }
func (*sink) End(message.Header) error { return nil }

// alone is an Owner that shares its process with nobody.
type alone struct{ variants *depot.Partition }

func (alone) Attempt(start func() error) error { return start() }
func (alone) Work(piece func() error) error    { return piece() }
func (alone) Wait(wait func())                 { wait() }
func (alone) Hold(int)                         {}
func (a alone) Variants() *depot.Partition     { return a.variants }

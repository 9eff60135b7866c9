package store

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
)

const (
	busChannel = "bulkhead_bus"
	// partSize is within the 8,000 bytes of a notification.
	partSize = 7900
	// busQueue bounds the messages that wait to be heard.
	busQueue = 256
)

var busPurpose = []byte("bus")

// Broadcast sends a message to the other controls that listen at this moment, sealed. It
// stores nothing and takes no writer's turn, and a control that is cut off or behind misses it.
func (s *Store) Broadcast(ctx context.Context, message []byte) error {
	e, shared := s.engine.(*postgresEngine)
	if !shared {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	// One transaction's notifications arrive together and in order. Each says whether more follow.
	var parts []string
	for part := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, s.aead.Seal(nil, nil, message, busPurpose)), partSize) {
		parts = append(parts, e.watcher.id+"+"+string(part))
	}
	parts[len(parts)-1] = strings.Replace(parts[len(parts)-1], "+", ".", 1)
	if _, err := e.readers.ExecContext(ctx, `SELECT pg_notify('`+busChannel+`', part) FROM unnest(CAST($1 AS TEXT[])) AS part`, parts); err != nil {
		return e.explain(err)
	}
	return nil
}

// Listen calls hear with each message of the other controls, until ctx ends. One goroutine calls it.
func (s *Store) Listen(ctx context.Context, hear func(message []byte)) {
	for e, shared := s.engine.(*postgresEngine); shared; {
		select {
		case <-ctx.Done():
			return
		case text := <-e.watcher.bus.heard:
			sealed, _ := base64.StdEncoding.AppendDecode(nil, text) // if it is damaged, it does not open
			if message, err := s.aead.Open(sealed[:0], nil, sealed, busPurpose); err == nil {
				hear(message)
			}
		}
	}
}

// bus puts a watcher's notifications together.
type bus struct {
	heard chan []byte
	parts []byte
}

// take never waits. A message that lacks its start does not open.
func (b *bus) take(payload, own string) {
	if len(payload) <= len(own) || strings.HasPrefix(payload, own) {
		return
	}
	if b.parts = append(b.parts, payload[len(own)+1:]...); payload[len(own)] == '+' {
		return
	}
	select {
	case b.heard <- b.parts:
	default:
	}
	b.parts = nil
}

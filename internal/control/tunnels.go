package control

import (
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A page of grants ends with the shelf that takes it past grantPageItems.
	grantPageItems = 8192
	// hubsEvery is how often waiting connectors look for a change. A node's report does not
	// move the store, and connectors are too many to wake whenever something does.
	hubsEvery = 500 * time.Millisecond
)

// tunnelState has what every waiting node and connector looks at, so that one read serves all.
type tunnelState struct {
	stamps shared[<-chan struct{}, *store.Stamps]
	hubs   shared[int64, *hubs]
}

// shared is a value that is read again only for another key. The zero value is ready.
type shared[K comparable, V any] struct {
	mu    sync.Mutex
	key   K
	value V
}

func (s *shared[K, V]) get(key func() K, read func() (V, error)) (V, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := key(); now != s.key {
		value, err := read()
		if err != nil {
			return value, err
		}
		s.key, s.value = now, value
	}
	return s.value, nil
}

func (s *Service) stamps(ctx context.Context) (*store.Stamps, error) {
	return s.tunnels.stamps.get(s.store.Moved, func() (stamps *store.Stamps, err error) {
		err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
			stamps, err = tx.Stamps()
			return err
		})
		return stamps, err
	})
}

// Grants returns shelves that differ from a node's, waiting for up to wait until one does.
func (s *Service) Grants(ctx context.Context, request wire.GrantRequest, wait time.Duration) (page wire.Grants, err error) {
	if len(request.Strays) > 0 {
		page.Kept, err = s.keepStrays(ctx, request.Strays)
		return page, err
	}
	var has store.Stamps
	for number, stamp := range request.Stamps {
		has[number] = stamp
	}
	err = s.await(ctx, wait, func() (bool, error) {
		if stamps, err := s.stamps(ctx); err != nil || *stamps == has {
			return false, err
		}
		err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
			page.Shelves, err = otherShelves(tx, &has)
			return err
		})
		return len(page.Shelves) > 0, err
	})
	return page, err
}

func otherShelves(tx *store.Tx, has *store.Stamps) (shelves []wire.Shelf, err error) {
	stamps, err := tx.Stamps()
	for number, room := 0, grantPageItems; number < wire.Shelves && room > 0 && err == nil; number++ {
		if stamps[number] != has[number] {
			shelf := wire.Shelf{Number: uint8(number), Stamp: stamps[number]}
			shelf.Grants, err = tx.Grants(shelf.Number)
			shelves, room = append(shelves, shelf), room-len(shelf.Grants)
		}
	}
	return shelves, err
}

// hubs is the nodes that take connectors. It is never changed.
type hubs struct {
	nodes  []wire.TunnelNode
	tag    string
	stamps *store.Stamps
}

func (h *hubs) tagFor(token store.Token) string {
	if token.Outlived {
		return h.tag + "-outlived"
	}
	return h.tag
}

func (s *Service) hubs(ctx context.Context) (*hubs, error) {
	moment := func() int64 { return time.Now().UnixNano() / int64(hubsEvery) }
	return s.tunnels.hubs.get(moment, func() (h *hubs, err error) {
		err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
			h, err = readHubs(tx, s.store.Log())
			return err
		})
		return h, err
	})
}

func readHubs(tx *store.Tx, log string) (*hubs, error) {
	nodes, err := tx.Nodes("", math.MaxInt32)
	if err != nil {
		return nil, err
	}
	h := &hubs{nodes: []wire.TunnelNode{}}
	for i := range nodes {
		if n := &nodes[i]; n.TunnelKey != "" {
			h.nodes = append(h.nodes, wire.TunnelNode{
				Name: n.Name, Addresses: n.TunnelAddresses, Port: n.TunnelPort, Key: n.TunnelKey, Dead: n.State == wire.NodeDead,
			})
		}
	}
	text, _ := json.Marshal(h.nodes) // it has only texts and numbers
	h.tag = digestOf(string(text) + log)
	h.stamps, err = tx.Stamps()
	return h, err
}

// TunnelNodes lists the nodes for the connector that holds secret, waiting for up to wait
// while they have that tag. The wait ends with the token. The caller must not change the list.
func (s *Service) TunnelNodes(ctx context.Context, secret, tag string, wait time.Duration) (wire.TunnelNodes, error) {
	var (
		token store.Token
		stamp = int64(-1)
	)
	hash, deadline := hashToken(secret), time.Now().Add(min(wait, wire.MaxWait))
	for closing := false; ; {
		h, err := s.hubs(ctx)
		if err != nil {
			return wire.TunnelNodes{}, err
		}
		done := closing || !time.Now().Before(deadline)
		if done || h.tagFor(token) != tag || stamp != h.stamps[hash[0]] || expired(token.Token) {
			if token, err = s.tunnelToken(ctx, hash); err != nil {
				return wire.TunnelNodes{}, err
			}
			stamp = h.stamps[hash[0]]
		}
		if now := h.tagFor(token); done || now != tag {
			return wire.TunnelNodes{Tenant: token.Tenant, Tunnel: token.Tunnel, Outlived: token.Outlived, Store: s.store.Log(), Tag: now, Nodes: h.nodes}, nil
		}
		select {
		case <-pace.After(hubsEvery):
		case <-s.closing:
			closing = true
		case <-ctx.Done():
			return wire.TunnelNodes{}, ctx.Err()
		}
	}
}

// tunnelToken returns the token with that hash, if it opens a tunnel.
func (s *Service) tunnelToken(ctx context.Context, hash []byte) (token store.Token, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		if token, err = tx.TokenByHash(hash); err == nil {
			token.Outlived, err = tx.Outlived(token)
		}
		return err
	})
	switch {
	case err != nil:
	case token.Name == "":
		err = ErrUnknownToken
	case expired(token.Token):
		err = ErrExpiredToken
	case token.Scope != wire.ScopeTunnel:
		err = refuse(Forbidden, "", "this is a token of %s scope, and opens no tunnel; make one with `bulkhead token create --tenant TENANT --tunnel NAME`", token.Scope)
	}
	return token, err
}

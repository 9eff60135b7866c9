package supervisor

import (
	"slices"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// contain puts the guard in charge. Where the node comes from a release without
// containment, it first opens what cells and the link need, and replaces the ingresses
// with ones that have it.
func (s *supervisor) contain() {
	if s.estate.Annex == nil && !s.ending {
		if err := s.extend(); err != nil {
			s.logger.Error("the node serves, but cannot contain tenants; restart it", "error", err)
			return
		}
	}
	if !s.ending {
		s.board.Contained.Store(true)
		s.appointWarden()
	}
}

func (s *supervisor) extend() (err error) {
	if s.estate.Annex, err = newAnnex(); err != nil {
		return err
	}
	var ingresses []*place
	for _, p := range s.places {
		switch {
		case p.Role == node.Ingress:
			if ingresses = append(ingresses, p); p.pid != 0 && !p.ran() {
				s.replace(p, s.binary) // or it could take itself for one that has the channels
			}
		case p.pid == 0 && (p.Role == node.Cell || p.Role == node.Link):
			p.vacate()
		}
	}
	s.board.Contained.Store(true)
	s.openPeer()
	for _, p := range ingresses {
		if err := s.move(p, s.binary); err != nil && !s.ending {
			s.logger.Warn("an ingress is slow to start", "error", err)
		}
	}
	s.carryOn(startWithin, func() bool {
		return !slices.ContainsFunc(s.leaving, func(l *leaver) bool { return l.Role == node.Ingress && l.Told.IsZero() })
	})
	return nil
}

// openPeer opens the link's listener on a node that is already running, if it lacks one.
func (s *supervisor) openPeer() {
	if a := s.estate.Annex; a == nil || a.Peer >= 0 || s.config.Peer.Flag == "" || s.probation != nil || s.goal != nil {
		return
	}
	foreseen := s.config.Peer.Bound
	if err := s.estate.listenForPeers(&s.config.Peer, s.orphans); err != nil {
		s.logger.Error("the node serves, but has no link to its site yet", "error", err)
		return
	}
	if s.config.Peer.Bound == foreseen {
		return
	}
	if settings, err := newMemory("config", s.config); err == nil {
		closeAll(&s.binary.ConfigFD)
		s.binary.ConfigFD = settings
		s.replace(s.place(node.Service{Role: node.Agent}), s.binary) // it tells control the address
	}
}

// stopContaining readies the node for a release without containment. Every tenant
// goes back to its shard.
func (s *supervisor) stopContaining() {
	s.warden = nil
	s.board.Rulings.Write(wire.Rulings{})
	s.board.Contained.Store(false)
	s.retireCells(nil)
	if link := s.place(node.Service{Role: node.Link}); link != nil {
		s.dismiss(link)
	}
	closeAll(s.estate.Annex.all()...)
	s.estate.Annex = nil
}

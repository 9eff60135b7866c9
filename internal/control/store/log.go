package store

import (
	"cmp"
	"slices"
)

// Entry is a place in one stage's change log.
type Entry struct {
	Standing
	Seq uint64
	// Prepare says that the stage is to prepare the tenant's flight.
	Prepare bool
	// BriefFrom is the position from which a node should have the release, or 0.
	BriefFrom uint64
}

// step is what a wave last asked of a stage.
type step struct {
	wave, lastSeq, places, briefFrom uint64
	prepare                          bool
}

func (s step) firstSeq() uint64 { return s.lastSeq - s.places + 1 }

// Entries returns a stage's entries after a position, in order, and the position
// up to which that is all of them. There are at most about three times limit.
func (tx *Tx) Entries(stage int, after uint64, limit int) (entries []Entry, upTo uint64, err error) {
	steps, upTo, err := tx.steps(stage, after, limit)
	if err != nil {
		return nil, 0, err
	}
	served, err := tx.standings(fromServed+`s.seq > $1 AND s.seq <= $2 ORDER BY s.seq LIMIT $3`, after, upTo, limit)
	if err != nil {
		return nil, 0, err
	}
	if len(served) == limit {
		upTo = served[limit-1].Served.Seq
	}
	newcomers, err := tx.standings(fromFlights+`f.relogged > 0 AND f.relogged > $1 AND f.relogged <= $2 ORDER BY f.relogged LIMIT $3`, after, upTo, limit)
	if err != nil {
		return nil, 0, err
	}
	if len(newcomers) == limit {
		upTo = newcomers[limit-1].Flight.Relogged
	}
	for _, t := range newcomers {
		if t.Flight.Committed >= stage {
			entries = append(entries, Entry{Standing: t, Seq: t.Flight.Relogged})
		}
	}
	for _, t := range served {
		if t.Served.Seq > upTo {
			break
		}
		entry := Entry{Standing: t, Seq: t.Served.Seq}
		if t.Flight.Committed < stage {
			entry.BriefFrom = t.Served.BriefFrom
		}
		entries = append(entries, entry)
	}
	for _, s := range steps {
		if s.firstSeq() > upTo {
			break
		}
		members, err := tx.Flights(s.wave)
		if err != nil {
			return nil, 0, err
		}
		for _, t := range members {
			if seq := s.firstSeq() + uint64(t.Flight.Place); seq > after && seq <= upTo {
				entries = append(entries, Entry{Standing: t, Seq: seq, Prepare: s.prepare, BriefFrom: s.briefFrom})
			}
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	return entries, upTo, nil
}

// steps returns enough of a stage's steps to fill a page, and the position up to
// which that is all of them. The parts of a wave that was split share their numbers.
func (tx *Tx) steps(stage int, after uint64, limit int) (list []step, upTo uint64, err error) {
	var s step
	upTo = tx.counters.LastSeq
	err = tx.rows(`SELECT wave, last_seq, places, brief_from, preparing FROM steps WHERE stage = $1 AND last_seq > $2 ORDER BY last_seq LIMIT $3`,
		[]any{stage, after, limit + MaxWave + 1}, []any{&s.wave, &s.lastSeq, &s.places, &s.briefFrom, &s.prepare}, func() error {
			if limit <= 0 && s.lastSeq != list[len(list)-1].lastSeq {
				upTo = s.firstSeq() - 1
				return errEnough
			}
			list, limit = append(list, s), limit-int(s.places)
			return nil
		})
	return list, upTo, err
}

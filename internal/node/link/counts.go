package link

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

// A frame of counts has the requests that a node's own workers have let through since its
// last. Each is sent once, so a frame that is lost leaves counts low, never high. An item is
// a key's hash and owner, the requests, and the milliseconds that their window has left.
const (
	countSize = 8 + 4 + 4 + 4
	maxCounts = 4096
	// staleAfter is a silence that a line with beats on it does not have.
	staleAfter = 2 * time.Second
)

// gatherCounts has watchers told what rate limits have counted. It leaves that to a successor.
func (l *link) gatherCounts() {
	l.mu.Lock()
	alone := len(l.peers) == 0
	l.mu.Unlock()
	if alone || l.self.Succeeded() {
		return
	}
	if news := l.rates.TakeNews(maxCounts, board.Now()); len(news) > 0 {
		l.counts.put(encodeCounts(news))
	}
}

// hearCounts takes a peer's frame, unless a successor, which is sent the same, does.
func (l *link) hearCounts(payload []byte, now board.Time) {
	if l.draining.Err() != nil || l.self.Succeeded() {
		return
	}
	for _, news := range parseCounts(payload) {
		l.rates.Hear(news, now)
	}
}

func encodeCounts(news []board.RateNews) []byte {
	payload := make([]byte, 0, len(news)*countSize)
	for _, item := range news {
		payload = binary.BigEndian.AppendUint64(payload, item.Hash)
		for _, number := range [...]uint32{uint32(item.Owner), item.Requests, uint32(item.Left.Milliseconds())} {
			payload = binary.BigEndian.AppendUint32(payload, number)
		}
	}
	return payload
}

func parseCounts(payload []byte) (news []board.RateNews) {
	for item := range slices.Chunk(payload[:min(len(payload)/countSize, maxCounts)*countSize], countSize) {
		news = append(news, board.RateNews{
			RateKey:  board.RateKey{Hash: binary.BigEndian.Uint64(item), Owner: board.RateOwner(binary.BigEndian.Uint32(item[8:]))},
			Requests: binary.BigEndian.Uint32(item[12:]),
			Left:     time.Duration(binary.BigEndian.Uint32(item[16:])) * time.Millisecond,
		})
	}
	return news
}

// backlog tells, by this node's clock alone, the frames that have piled up while it or the
// network stood still. Their windows may have ended since.
type backlog struct{ last, until board.Time }

// holdsUp is called for each frame of a line.
func (b *backlog) holdsUp(now board.Time) bool {
	if b.last != 0 && now.Sub(b.last) > staleAfter {
		b.until = now + board.Time(tick)
	}
	b.last = now
	return now < b.until
}

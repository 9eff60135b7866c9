package tally

import (
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Origin is one origin of one of a tenant's groups.
type Origin struct {
	Owner
	Group string `json:"group"`
	URL   string `json:"url"`
}

// OriginNews is what requests have found of an origin over some time.
type OriginNews struct {
	Origin
	Failures     uint64    `json:"failures,omitempty"`
	Ejections    uint64    `json:"ejections,omitempty"`
	EjectedUntil time.Time `json:"ejected_until,omitzero"`
	// Failed is when Error was met, and Answered when a worker last noted an answer.
	Error    string    `json:"error,omitempty"`
	Failed   time.Time `json:"failed,omitzero"`
	Answered time.Time `json:"answered,omitzero"`

	// cause, or else status, is Error before it has been put into words.
	cause  error
	status int
}

// MaxError bounds the text of an origin's error.
const MaxError = 256

func (n *OriginNews) worded() OriginNews {
	if n.cause != nil {
		n.Error = Clip(n.cause.Error(), MaxError)
	} else if n.status != 0 {
		n.Error = "status " + strconv.Itoa(n.status)
	}
	n.cause = nil
	return *n
}

func (s *Sheet) noteOrigin(group, url []byte, change func(*OriginNews)) {
	if s == nil {
		return
	}
	s.mu.Lock()
	news := s.origins[Origin{s.owner, string(group), string(url)}]
	if news == nil {
		if news = (&OriginNews{Origin: Origin{s.owner, string(group), string(url)}}); s.origins == nil {
			s.origins = map[Origin]*OriginNews{}
		}
		s.origins[news.Origin] = news
	}
	change(news)
	s.mu.Unlock()
	s.list()
}

// OriginFailed notes an attempt that ended in cause, or else in a status, and the length of any
// ejection that it has brought about. Like OriginAnswered, it does nothing on a nil sheet.
func (s *Sheet) OriginFailed(group, url []byte, cause error, status int, ejection time.Duration) {
	s.noteOrigin(group, url, func(n *OriginNews) {
		n.Failed, n.cause, n.status = time.Now(), cause, status
		if n.Failures++; ejection > 0 {
			n.Ejections, n.EjectedUntil = n.Ejections+1, n.Failed.Add(ejection)
		}
	})
}

// OriginAnswered notes an answer. It takes a lock, so it is not for every request.
func (s *Sheet) OriginAnswered(group, url []byte) {
	s.noteOrigin(group, url, func(n *OriginNews) { n.Answered = time.Now() })
}

// originsKeptFor is how long after its last failure an origin's news is forgotten.
const originsKeptFor = time.Hour

// OriginLog adds up news by origin. When it is full, the origin with the oldest news gives way,
// but never one that has failed to one that has not. It is safe for concurrent use.
type OriginLog struct {
	mu            sync.Mutex
	failed, sound *simplelru.LRU[Origin, OriginNews]
}

// NewOriginLog returns a log for so many origins of each kind.
func NewOriginLog(room int) *OriginLog {
	failed, _ := simplelru.NewLRU[Origin, OriginNews](room, nil) // fails only for a size below one
	sound, _ := simplelru.NewLRU[Origin, OriginNews](room, nil)
	return &OriginLog{failed: failed, sound: sound}
}

// Add takes news, in any order.
func (l *OriginLog) Add(n OriginNews) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old, known := l.peek(n.Origin); known && n.Failed.Sub(old.Failed) < originsKeptFor {
		n.Failures, n.Ejections = n.Failures+old.Failures, n.Ejections+old.Ejections
		if old.Failed.After(n.Failed) {
			n.Failed, n.Error = old.Failed, old.Error
		}
		n.EjectedUntil, n.Answered = later(n.EjectedUntil, old.EjectedUntil), later(n.Answered, old.Answered)
	}
	if n.Failed.IsZero() {
		l.sound.Add(n.Origin, n)
	} else {
		l.sound.Remove(n.Origin)
		l.failed.Add(n.Origin, n)
	}
}

func (l *OriginLog) peek(origin Origin) (OriginNews, bool) {
	if news, known := l.failed.Peek(origin); known {
		return news, true
	}
	return l.sound.Peek(origin)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Of returns the sum of an origin's news, less any failures that are long past.
func (l *OriginLog) Of(origin Origin, now time.Time) OriginNews {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch news, _ := l.peek(origin); {
	case now.Sub(news.Failed) < originsKeptFor:
		return news
	case news.Answered.After(news.Failed):
		return OriginNews{Answered: news.Answered}
	}
	return OriginNews{}
}

// Len counts the origins.
func (l *OriginLog) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed.Len() + l.sound.Len()
}

// Take removes up to limit origins' news, failures first.
func (l *OriginLog) Take(limit int) (taken []OriginNews) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kind := range []*simplelru.LRU[Origin, OriginNews]{l.failed, l.sound} {
		for len(taken) < limit && kind.Len() > 0 {
			_, news, _ := kind.RemoveOldest()
			taken = append(taken, news)
		}
	}
	return taken
}

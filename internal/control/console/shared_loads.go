package console

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// A load serves other viewers for sharedFor, and sharedPages bounds those that are kept.
	sharedFor   = pulseEvery / 2
	sharedPages = 32
)

// sharedLoads lets any number of viewers of a live page cost about as much as two. A key must
// hold all that decides the API's answers, the token's reach included.
type sharedLoads[K comparable, V any] struct {
	mu    sync.Mutex
	loads *simplelru.LRU[K, *sharedLoad[V]]
}

type sharedLoad[V any] struct {
	mu    sync.Mutex
	value V
	until time.Time
}

func newSharedLoads[K comparable, V any]() *sharedLoads[K, V] {
	loads, _ := simplelru.NewLRU[K, *sharedLoad[V]](sharedPages, nil) // The size is valid.
	return &sharedLoads[K, V]{loads: loads}
}

// get returns a recent value, or else calls load while others with that key wait. An error is
// not shared, since it may be of one viewer's token or connection.
func (s *sharedLoads[K, V]) get(key K, load func() (V, error)) (V, error) {
	s.mu.Lock()
	l, known := s.loads.Get(key)
	if !known {
		l = new(sharedLoad[V])
		s.loads.Add(key, l)
	}
	s.mu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return l.value, nil
	}
	value, err := load()
	if err == nil {
		l.value, l.until = value, time.Now().Add(sharedFor)
	}
	return value, err
}

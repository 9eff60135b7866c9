package store

import "sync"

// signal wakes everyone who waits on it. The zero value is ready to use.
type signal struct {
	mutex   sync.Mutex
	channel chan struct{}
}

// next returns a channel that the next fire closes.
func (s *signal) next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) fire() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}

// Moved returns a channel that closes when a write next takes a sequence number,
// in this process or in any other that shares the database. It may close early.
func (s *Store) Moved() <-chan struct{} { return s.moved.next() }

// Wake closes this process's channels of Moved.
func (s *Store) Wake() { s.moved.fire() }

package acme

import (
	"sync"
	"time"
)

// side is a kind of request. Pebble takes the locks of its orders and its authorizations
// in either order, and stops for good if it is asked about both at once. So a CA gets
// any number of requests of one side together, and the sides take turns.
type side int

const (
	aboutOrders side = iota
	aboutProofs
)

// sideHold is how long a request that hangs keeps the other side waiting.
const sideHold = time.Second

// sides gives out the turns. The zero value is ready.
type sides struct {
	mutex   sync.Mutex
	current side
	inside  int
	waiting [2][]chan struct{}
}

// enter waits for a side's turn, which is two holds away at most.
func (s *sides) enter(mine side) (leave func()) {
	admitted := make(chan struct{})
	s.mutex.Lock()
	if s.waiting[mine] = append(s.waiting[mine], admitted); s.inside == 0 || s.current == mine && len(s.waiting[1-mine]) == 0 {
		s.admit(mine)
	}
	s.mutex.Unlock()
	<-admitted
	free := sync.OnceFunc(s.leave)
	timer := time.AfterFunc(sideHold, free)
	return func() {
		timer.Stop()
		free()
	}
}

func (s *sides) leave() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.inside--; s.inside == 0 {
		s.admit(1 - s.current) // none of this side waits unless one of the other does
	}
}

func (s *sides) admit(next side) {
	for _, admitted := range s.waiting[next] {
		close(admitted)
	}
	s.current, s.inside, s.waiting[next] = next, s.inside+len(s.waiting[next]), nil
}

package taster

import "fmt"

const (
	// There is a seat for each taster besides the warm one. The front seats are for
	// sifting, and for the first suspect of each call of Taste, so that neither
	// waits behind the hundreds of a poisoned template.
	frontSeats, backSeats = 4, 6
	// trialTries is how often a suspect is tasted while outside causes spoil the trial.
	trialTries = 5
)

// pursue settles what a call of Taste has left: it tries the suspects, and sifts the rest.
func (p *Pool) pursue(suspects, rest []*sample) {
	docket := make(chan *sample, len(suspects)+len(rest))
	defer close(docket)
	if len(suspects) > 0 {
		go p.tryFirst(suspects[0])
		suspects = suspects[1:]
	}
	for range min(backSeats, len(suspects)+len(rest)) {
		go p.tryEach(docket)
	}
	for _, s := range suspects {
		docket <- s
	}
	own := seat{pool: p, row: p.front}
	defer own.leave()
	taste := func(images [][]byte) (outcome, error) { return own.taste(images, brisk) }
	rest, err := sift(rest, taste, len(rest), func(s *sample) { docket <- s })
	for _, s := range rest {
		s.settle(err)
	}
}

func (p *Pool) tryFirst(s *sample) {
	own := seat{pool: p, row: p.front}
	defer own.leave()
	s.settle(own.try(s.data))
}

func (p *Pool) tryEach(docket <-chan *sample) {
	own := seat{pool: p, row: p.back}
	for {
		var s *sample
		select {
		case s = <-docket:
		default:
			own.leave() // a seat is not held while waiting
			s = <-docket
		}
		if s == nil {
			own.leave()
			return
		}
		s.settle(own.try(s.data))
	}
}

// seat is one goroutine's taster in the background. It is kept from one image to
// the next, and given up with its process.
type seat struct {
	pool    *Pool
	row     chan struct{}
	process *process
}

// try returns the verdict on one image. A pass counts in any process, but an upset
// only in one that has seen no other image.
func (s *seat) try(data []byte) error {
	var last *upset
	for range trialTries {
		alone := s.process == nil
		result, err := s.taste([][]byte{data}, thorough)
		switch last = result.upset; {
		case err != nil:
			return err
		case len(result.verdicts) > 0:
			return result.verdicts[0]
		case alone && last != nil && !last.outside:
			return stopped("it " + last.String())
		}
	}
	return unavailable(fmt.Errorf("the last of %d %s", trialTries, last))
}

func (s *seat) taste(images [][]byte, limits patience) (outcome, error) {
	if s.process == nil {
		if err := s.take(); err != nil {
			return outcome{}, err
		}
	}
	result := s.process.taste(s.pool.ctx, s.pool.order(images), limits)
	if result.upset != nil {
		s.leave()
	}
	return result, nil
}

func (s *seat) take() (err error) {
	s.row <- struct{}{}
	s.pool.running.RLock()
	if s.process, err = start(s.pool.ctx); err != nil {
		s.vacate()
	}
	return err
}

func (s *seat) leave() {
	if s.process != nil {
		s.process.stop()
		s.process = nil
		s.vacate()
	}
}

func (s *seat) vacate() {
	s.pool.running.RUnlock()
	<-s.row
}

package follow

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Whatever is done to the files, and however the follower learns of it, the
// tenants end as a fresh read of the files gives them.
func TestConvergence(t *testing.T) {
	senses := map[string]func(*tuning){
		"notifications": func(*tuning) {},
		"overflow":      func(t *tuning) { t.notices = 0 },
		"rescan":        func(t *tuning) { t.watches, t.rescan = 0, 5*time.Millisecond },
	}
	for name, tune := range senses {
		for seed := range uint64(2) {
			t.Run(fmt.Sprintf("%s, seed %d", name, seed), func(t *testing.T) {
				e := newEdge(t)
				e.tuning.grace = 40 * time.Millisecond
				tune(&e.tuning)
				e.must(os.Mkdir(e.path("t"), 0o755))
				e.start("t")
				random := rand.New(rand.NewPCG(seed, 0))
				for round := range 10 {
					for step := range 6 {
						e.meddle(random, fmt.Sprint(round, ".", step))
					}
					want := e.readAfresh()
					e.await(fmt.Sprintf("%v in round %d", want, round), func() bool {
						return maps.EqualFunc(e.live, want, func(d tenant.Document, body string) bool { return d.Routes[0].Respond.Body == body })
					})
				}
			})
		}
	}
}

// meddle makes one change that leaves each name in one file at most.
func (e *edge) meddle(random *rand.Rand, unique string) {
	folder := func() string { return []string{"t/a", "t/b", "t/a/a", "t/b/a"}[random.IntN(4)] }
	file := func() string { return fmt.Sprintf("%s/%d.yaml", folder(), random.IntN(2)) }
	// A rename that makes no sense fails, and changes nothing.
	switch random.IntN(8) {
	case 0:
		e.remove(file())
	case 1:
		e.remove(folder())
	case 2:
		_ = os.Rename(e.path(file()), e.path(file()))
	case 3, 4:
		_ = os.Rename(e.path(folder()), e.path(folder()))
	default:
		e.write(file(), site("n"+unique, unique))
	}
}

func (e *edge) readAfresh() (bodies map[string]string) {
	paths, err := tenant.Files([]string{e.path("t")})
	e.must(err)
	for _, path := range paths {
		for _, parsed := range tenant.ReadFile(path).Documents {
			put(&bodies, parsed.Document.Name, parsed.Document.Routes[0].Respond.Body)
		}
	}
	return bodies
}

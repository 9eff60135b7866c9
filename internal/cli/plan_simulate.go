package cli

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/plan"
	"github.com/bulkhead/bulkhead/shard"
)

const (
	// A simulation places as many tenants as the plan has, within these bounds. Few
	// tenants are placed many times over.
	leastSamples, mostSamples = 100_000, 2_000_000
	// It places fewer where a count would cost more than so many picks of a small
	// shard. Untouched tenants get less, since most may need every layer.
	pickBudget, untouchedBudget = 8_000_000, 1_000_000
)

// simulation is the arithmetic beside what shard.Pick does.
type simulation struct {
	Seed   uint64            `json:"seed"`
	Agrees bool              `json:"agrees"`
	Checks []simulationCheck `json:"checks"`
}

// simulationCheck is one count, over the first Layers layers.
type simulationCheck struct {
	Of         string      `json:"of"`
	Partitions bool        `json:"partitions,omitempty"`
	Layers     int         `json:"layers"`
	Samples    int64       `json:"samples"`
	Chance     plan.Chance `json:"chance"`
	Expected   float64     `json:"expected"`
	Observed   int64       `json:"observed"`
	Agrees     bool        `json:"agrees"`
}

type simulator struct {
	simulation
	layout            shard.Layout
	partitions        bool
	tenants, culprits int
	random            *rand.Rand
	progress          *progress
}

func simulate(l shard.Layout, tenants, culprits int, seed uint64, progress *progress) *simulation {
	defer progress.clear()
	s := &simulator{
		simulation: simulation{Seed: seed, Agrees: true},
		tenants:    tenants, culprits: culprits, random: rand.New(rand.NewPCG(seed, 0)), progress: progress,
	}
	layer := plan.Partitions(l).Blast(culprits)
	s.layout, s.partitions = plan.Partitions(l), true
	s.follow("down", layer.Down, 1, pickBudget)

	layer = shard.Layout{Layers: 1, Workers: l.Workers, Size: l.Size}.Blast(culprits)
	s.layout, s.partitions = l, false
	s.follow("down", layer.Down, l.Size, pickBudget)
	s.follow("untouched", layer.Untouched, 0, untouchedBudget)
	s.pairs()
	return &s.simulation
}

// check compares a count with its chance. It allows six standard deviations, six
// more for the long tail of a rare event, and slack: an honest count fails less
// than once in a million times.
func (s *simulator) check(of string, layers int, samples, observed int64, p shard.Log10, slack float64) {
	expected := float64(samples) * p.Probability()
	agrees := math.Abs(float64(observed)-expected) <= 6*math.Sqrt(expected*(1-p.Probability()))+6+slack
	s.Agrees = s.Agrees && agrees
	s.Checks = append(s.Checks, simulationCheck{of, s.partitions, layers, samples, plan.ChanceOf(p), plan.Rounded(expected), observed, agrees})
}

// samples returns how many tenants to place, where each takes so many picks.
func (s *simulator) samples(picks float64, budget int) int {
	affordable := float64(budget) / picks / max(1, float64(s.layout.Size)/3)
	return max(min(max(s.tenants, leastSamples), mostSamples, int(affordable)), 2)
}

func (s *simulator) newSeed() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, s.random.Uint64()), s.random.Uint64())
}

// pick places a tenant. Culprits have the numbers below zero.
func (s *simulator) pick(seed []byte, tenant int) []int {
	return shard.Pick(seed, strconv.Itoa(tenant), s.layout.Workers, s.layout.Size)
}

func (s *simulator) show(of string, layer, done, total int) {
	if done%1024 == 0 && s.progress.terminal != nil {
		s.progress.show("Simulating ("+of+"), layer "+strconv.Itoa(layer), done, total)
	}
}

// follow counts the tenants that lose a number of workers on every layer, where p is
// the chance of that on one. Only those that did on a layer are placed on the next.
func (s *simulator) follow(of string, p shard.Log10, loses, budget int) {
	var picks float64
	for before := range s.layout.Layers {
		picks += math.Pow(p.Probability(), float64(before))
	}
	// Several culprits may overlap, so each tenant meets its own, and the samples stay independent.
	several := s.culprits > 1
	if several {
		picks *= float64(1 + s.culprits)
	}
	samples := s.samples(picks, budget)
	left := make([]int, samples)
	for i := range left {
		left[i] = i
	}
	taken, round := make([]int, s.layout.Workers), 0 // by worker, the last round in which a culprit had it
	for layer := 1; layer <= s.layout.Layers; layer++ {
		seed, kept := s.newSeed(), left[:0]
		for i, tenant := range left {
			s.show(of, layer, i, len(left))
			if i == 0 || several {
				round++
				for culprit := range s.culprits {
					for _, worker := range s.pick(seed, -1-i*s.culprits-culprit) {
						taken[worker] = round
					}
				}
			}
			lost := 0
			for _, worker := range s.pick(seed, tenant) {
				if taken[worker] == round {
					lost++
				}
			}
			if lost == loses {
				kept = append(kept, tenant)
			}
		}
		left = kept
		s.check(of, layer, int64(samples), int64(len(left)), p*shard.Log10(layer), 0)
	}
}

// pairs counts the pairs of tenants that share every worker, in as many fleets as it can afford.
func (s *simulator) pairs() {
	if s.tenants < 2 {
		return
	}
	upTo, picks := s.layout, 1.0
	for upTo.Layers = 1; upTo.Layers < s.layout.Layers; upTo.Layers++ {
		picks += min(1, float64(min(s.tenants, mostSamples))*upTo.Collision())
	}
	samples := s.samples(picks, pickBudget)
	tenants := min(s.tenants, samples)
	fleets := int64(samples / tenants)
	pairs, unlucky := make([]int64, s.layout.Layers), make([]int64, s.layout.Layers)
	for range fleets {
		for layer, n := range s.pairsByLayer(tenants) {
			pairs[layer] += n
			unlucky[layer] += min(n, 1)
		}
	}
	for layer, n := range pairs {
		upTo.Layers = layer + 1
		// With few shards, the count has the tail of a chi-squared distribution.
		slack := 16 * float64(tenants) * upTo.Collision()
		s.check("pairs", upTo.Layers, fleets*int64(tenants)*int64(tenants-1)/2, n, upTo.LogCollision(), slack)
	}
	s.check("any_pair", s.layout.Layers, fleets, unlucky[len(unlucky)-1], s.layout.LogAnyCollision(tenants), 0)
}

// pairsByLayer places one fleet's tenants, and counts the pairs that have shared
// every worker up to each layer. A tenant that is alone needs no further layer.
func (s *simulator) pairsByLayer(tenants int) (pairs []int64) {
	type placed struct {
		tenant int
		// workers is a hash of the set of all that it has had.
		workers uint64
	}
	left, hash := make([]placed, tenants), maphash.MakeSeed()
	for i := range left {
		left[i].tenant = i
	}
	for layer := 1; layer <= s.layout.Layers && len(left) > 0; layer++ {
		seed := s.newSeed()
		for i := range left {
			s.show("pairs", layer, i, len(left))
			for _, worker := range s.pick(seed, left[i].tenant) {
				left[i].workers ^= maphash.Comparable(hash, [2]int{layer, worker})
			}
		}
		slices.SortFunc(left, func(a, b placed) int { return cmp.Compare(a.workers, b.workers) })
		kept, sum := left[:0], int64(0)
		for start, end := 0, 0; start < len(left); start = end {
			for end < len(left) && left[end].workers == left[start].workers {
				end++
			}
			if alike := int64(end - start); alike > 1 {
				kept, sum = append(kept, left[start:end]...), sum+alike*(alike-1)/2
			}
		}
		left, pairs = kept, append(pairs, sum)
	}
	return pairs
}

package shard_test

import (
	"fmt"

	"github.com/bulkhead/bulkhead/shard"
)

// A job system gives each customer two of its eight queues, and puts a job on
// the shorter. One customer's flood then leaves the others a short queue.
func Example() {
	seed := []byte("use a random secret here")
	var depth [8]int
	shorter := func(customer string) int {
		queues := shard.Pick(seed, customer, len(depth), 2)
		if depth[queues[1]] < depth[queues[0]] {
			return queues[1]
		}
		return queues[0]
	}

	for range 1000 {
		depth[shorter("noisy")]++
	}
	fmt.Println(depth)
	for _, customer := range []string{"acme", "globex", "initech"} {
		fmt.Println(customer, "waits behind", depth[shorter(customer)], "jobs")
	}
	// Output:
	// [0 0 0 0 500 500 0 0]
	// acme waits behind 0 jobs
	// globex waits behind 0 jobs
	// initech waits behind 0 jobs
}

func ExampleLayout() {
	for layers := 1; layers <= 4; layers++ {
		l := shard.Layout{Layers: layers, Workers: 8, Size: 2}
		fmt.Printf("layers: %d, one pair: %.2g, any pair of 100 tenants: %.2g\n", layers, l.Collision(), l.AnyCollision(100))
	}
	// Output:
	// layers: 1, one pair: 0.036, any pair of 100 tenants: 1
	// layers: 2, one pair: 0.0013, any pair of 100 tenants: 1
	// layers: 3, one pair: 4.6e-05, any pair of 100 tenants: 0.2
	// layers: 4, one pair: 1.6e-06, any pair of 100 tenants: 0.008
}

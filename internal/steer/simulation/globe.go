package simulation

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Globe returns a fleet whose sites each have that load, give or take a tenth of it. The
// first is the largest, and the nth has 1/√n of its nodes. They lie in clusters, as cities do.
// The nth tenant has 1/n of the first's requests.
func Globe(sites, tenants int, load float64, seed uint64) Config {
	random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // it must repeat
	config := Config{Servers: 4, TTL: 5 * time.Second, Seed: seed, Noisy: true, Falls: true}
	regions := []wire.Location{
		{Latitude: 40, Longitude: -85}, {Latitude: 49, Longitude: 10}, {Latitude: 30, Longitude: 120}, {Latitude: 38, Longitude: -118},
		{Latitude: 18, Longitude: 78}, {Latitude: -20, Longitude: -50}, {Latitude: -30, Longitude: 145}, {Latitude: -5, Longitude: 25},
	}
	demands := make([]float64, sites)
	for i := range sites {
		region := regions[min(random.IntN(len(regions)), random.IntN(len(regions)))]
		nodes := max(int(math.Round(40/math.Sqrt(float64(i+1)))), 2)
		site := &Site{Name: fmt.Sprintf("site%03d", i), Nodes: nodes, Capacity: float64(nodes) * 10_000, Location: near(region, 7, random)}
		config.Sites, demands[i] = append(config.Sites, site), site.Capacity*load*(0.9+0.2*random.Float64())
	}
	for _, site := range config.Sites {
		site.Around = surroundings(site, config.Sites, random)
	}
	config.Clients = clients(demands, tenants, random)
	return config
}

func near(at wire.Location, degrees float64, random *rand.Rand) wire.Location {
	return wire.Location{Latitude: at.Latitude + degrees*random.NormFloat64(), Longitude: at.Longitude + 1.7*degrees*random.NormFloat64()}
}

// surroundings returns places on all sides of a site, to which it is the nearest.
func surroundings(site *Site, all []*Site, random *rand.Rand) (places []wire.Location) {
	for degrees := 5.0; len(places) < 32; {
		at := near(site.Location, degrees, random)
		if slices.MinFunc(all, func(a, b *Site) int { return cmp.Compare(haversine(at, a.Location), haversine(at, b.Location)) }) == site {
			places = append(places, at)
		} else {
			degrees *= 0.95
		}
	}
	return places
}

func haversine(a, b wire.Location) float64 {
	const radian = math.Pi / 180
	north, east := math.Sin((a.Latitude-b.Latitude)*radian/2), math.Sin((a.Longitude-b.Longitude)*radian/2)
	return north*north + math.Cos(a.Latitude*radian)*math.Cos(b.Latitude*radian)*east*east
}

// clients divides the sites' demands between tenants. A tenant has as many clients as it
// takes for none to be much more than 0.4% of the smallest site's demand.
func clients(demands []float64, tenants int, random *rand.Rand) (list []Client) {
	var all, harmonic float64
	sums, given, most := make([]float64, len(demands)), make([]float64, len(demands)), slices.Min(demands)/250
	for i, demand := range demands {
		all += demand
		sums[i] = all
	}
	for tenant := range tenants {
		harmonic += 1 / float64(tenant+1)
	}
	for tenant := range tenants {
		for left := all / harmonic / float64(tenant+1); left > 0; {
			home, _ := slices.BinarySearch(sums, all*random.Float64())
			rate := min(left, most)
			list = append(list, Client{Home: home, Tenant: tenant, Rate: rate})
			left, given[home] = left-rate, given[home]+rate
		}
	}
	for i := range list {
		list[i].Rate *= demands[list[i].Home] / given[list[i].Home]
	}
	return list
}

package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"slices"
	"time"
)

// SeatHealth is how a process of a node is doing.
type SeatHealth string

// The kinds of health.
const (
	SeatHealthy SeatHealth = "healthy"
	// SeatBusy uses half a core or more, and SeatSaturated has more work than it can do.
	SeatBusy      SeatHealth = "busy"
	SeatSaturated SeatHealth = "saturated"
	SeatStarting  SeatHealth = "starting"
	SeatDraining  SeatHealth = "draining"
	// SeatRestarted serves, and took over from one that ended unasked within RestartShown.
	SeatRestarted SeatHealth = "restarted"
	// SeatFrozen shows no life and uses no processor.
	SeatFrozen SeatHealth = "frozen"
	SeatDown   SeatHealth = "down"
	// SeatUnknown is on a dead node.
	SeatUnknown SeatHealth = "unknown"
)

// SeatHealths lists them from best to worst.
var SeatHealths = []SeatHealth{SeatHealthy, SeatBusy, SeatDraining, SeatStarting, SeatRestarted, SeatSaturated, SeatFrozen, SeatDown, SeatUnknown}

// Rank is the place in SeatHealths. What a later release has added counts as unknown.
func (h SeatHealth) Rank() int {
	if i := slices.Index(SeatHealths, h); i >= 0 {
		return i
	}
	return len(SeatHealths) - 1
}

// RestartShown is how long a process counts as SeatRestarted.
const RestartShown = time.Minute

// The limits of a Workforce.
const (
	// MaxSeats has room for a node's most workers and cells.
	MaxSeats = 1024 + 64
	// MaxSeated bounds the tenants in cells that a node names.
	MaxSeated = 128
)

// Seat is a worker, a cell or another process, as its node last saw it.
type Seat struct {
	// Role is empty for a shared worker.
	Role   string     `json:"role,omitempty"`
	Index  int        `json:"index"`
	Health SeatHealth `json:"health"`
	// CPU is in hundredths of a core, and Rate in requests a second. Tenants counts those loaded.
	CPU         int `json:"cpu,omitempty"`
	Rate        int `json:"rate,omitempty"`
	Connections int `json:"connections,omitempty"`
	Tenants     int `json:"tenants,omitempty"`
	Restarts    int `json:"restarts,omitempty"`
	// Ended is when a process here last ended unasked, and Cause why.
	Ended time.Time    `json:"ended,omitzero"`
	Cause IncidentKind `json:"cause,omitempty"`
}

// Seated is a tenant that a node serves in cells, in place of its shard.
type Seated struct {
	Tenant string   `json:"tenant"`
	State  Standing `json:"state,omitempty"`
	Cells  []int    `json:"cells"`
}

// Workforce is the state of a node's processes.
type Workforce struct {
	// Seats has the workers and then the cells in use, in order of index.
	Seats []Seat `json:"seats"`
	// Sick has those of the other processes that are not healthy.
	Sick []Seat `json:"sick,omitempty"`
	// Seated has the first MaxSeated tenants in cells, and MoreSeated counts the rest.
	Seated     []Seated `json:"seated,omitempty"`
	MoreSeated int      `json:"more_seated,omitempty"`
}

// shardSeedKey is known only to those who have been sent the fleet's seed.
func shardSeedKey(fleetSeed []byte) []byte {
	mac := hmac.New(sha256.New, fleetSeed)
	mac.Write([]byte("shard seeds"))
	return mac.Sum(nil)
}

// SealShardSeed encrypts the secret behind a node's shards, for Report.ShardSeed. The fleet's
// seed travels only confidentially, so the result is safe on any road and in the store.
func SealShardSeed(fleetSeed []byte, node string, seed []byte) []byte {
	aead, _ := readingCipher(shardSeedKey(fleetSeed)) // It does not fail for a key of this size.
	return aead.Seal(nil, nil, seed, []byte(node))
}

// OpenShardSeed undoes SealShardSeed. It returns nil for another fleet's or another node's.
func OpenShardSeed(fleetSeed []byte, node string, sealed []byte) []byte {
	aead, _ := readingCipher(shardSeedKey(fleetSeed)) // It does not fail for a key of this size.
	seed, _ := aead.Open(nil, nil, sealed, []byte(node))
	return seed
}

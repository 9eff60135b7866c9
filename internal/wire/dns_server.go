package wire

import "time"

// How control keeps track of DNS servers.
const (
	// MaxFleetWait is the longest that control holds a FleetRequest, so that what it knows
	// of a DNS server is fresh. DNSServerTimeout after its last request, a server counts as dead.
	MaxFleetWait     = 5 * time.Second
	DNSServerTimeout = 15 * time.Second
	// DNSServerKept is how long control remembers a silent server, and MaxDNSServers how many it remembers.
	DNSServerKept = 24 * time.Hour
	MaxDNSServers = 256
)

// DNSServer is a DNS server as of its latest FleetRequest.
type DNSServer struct {
	Name string `json:"name"`
	// Live says that it is in touch with control. One that is not may still be answering.
	Live  bool      `json:"live"`
	Heard time.Time `json:"heard"`
	// Applied is the sequence number of the latest change to nodes, drains or texts that it has.
	Applied uint64 `json:"applied"`
	SteeringState
}

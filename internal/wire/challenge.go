package wire

// MaxChallenges bounds the challenges that nodes hold at once.
const MaxChallenges = 1000

// Challenge is a CA's test of a host, which every node answers while it is published.
type Challenge struct {
	// Host is canonical.
	Host string `json:"host"`
	// Type is "http-01" or "tls-alpn-01". A host has one of the latter at most.
	Type  string `json:"type"`
	Token string `json:"token"`
	// Answer is the key authorization.
	Answer string `json:"answer"`
}

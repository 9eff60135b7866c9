package wire

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"time"
)

const (
	// ReadingEvery is how often a node that is being probed takes a Reading.
	ReadingEvery = 500 * time.Millisecond
	// MaxHeavy bounds the tenants of a Reading.
	MaxHeavy = 32
	// MaxSealedReading bounds its size.
	MaxSealedReading = 6 << 10
	// readingBlock is what a sealed Reading is padded to, so that its size tells little.
	readingBlock = 1 << 10
)

// Reading is how busy a node has been since its last. Rates are by the second.
type Reading struct {
	Node string `json:"node"`
	// Number differs from one reading to the next.
	Number uint64 `json:"number"`
	// Rate counts requests, refused ones too, and Failed those that the edge answered with 5xx or passed one on to.
	Rate   float64 `json:"rate"`
	Failed float64 `json:"failed,omitempty"`
	// CPU is in cores.
	CPU float64 `json:"cpu"`
	// Load is the greater of Rate over the node's Capacity and CPU over its Cores. The
	// second cannot pass 1, however much the node is offered.
	Load float64 `json:"load"`
	// Heavy has the tenants with most requests, heaviest first. A node with little load leaves it out.
	Heavy []TenantRate `json:"heavy,omitempty"`
}

// TenantRate is one tenant's part of a Reading.
type TenantRate struct {
	Tenant string  `json:"tenant"`
	Rate   float64 `json:"rate"`
}

// ReadingKey derives Fleet.Key from the fleet's seed.
func ReadingKey(seed []byte) []byte {
	mac := hmac.New(sha256.New, seed)
	mac.Write([]byte("readings"))
	return mac.Sum(nil)
}

func readingCipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts the reading, since anyone can ask a node for it.
func (r *Reading) Seal(key []byte) ([]byte, error) {
	aead, err := readingCipher(key)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, append(text, bytes.Repeat([]byte(" "), readingBlock-len(text)%readingBlock)...), nil), nil
}

// OpenReading undoes Seal.
func OpenReading(key, sealed []byte) (*Reading, error) {
	aead, err := readingCipher(key)
	if err != nil {
		return nil, err
	}
	text, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, err
	}
	reading := new(Reading)
	return reading, json.Unmarshal(text, reading)
}

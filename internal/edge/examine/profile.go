package examine

import (
	"time"

	"github.com/google/pprof/profile"
)

// sample is CPU time that was spent under one label.
type sample struct {
	tenant    string
	handshake bool
	cpu       time.Duration
}

// readProfile returns the labelled samples of a CPU profile, or none where it is not one.
func readProfile(data []byte) (samples []sample) {
	parsed, err := profile.ParseData(data)
	if err != nil {
		return nil
	}
	for _, s := range parsed.Sample {
		if tenant := s.Label[tenantKey]; len(tenant) > 0 {
			samples = append(samples, sample{tenant[0], s.Label[handshakeKey] != nil, time.Duration(s.Value[0] * parsed.Period)})
		}
	}
	return samples
}

package taster

import (
	"hash/crc32"
	"slices"

	"github.com/bulkhead/bulkhead/internal/image"
)

// An order is kept short, so that callers take turns. A larger image is tasted alone.
const (
	orderImages = 64
	orderBytes  = 256 << 10
)

// sample is an image on its way to a verdict.
type sample struct {
	data []byte
	// The verdict goes to later where that is set, and else to err.
	err   error
	later chan error
	// kind is zero until it is needed.
	kind uint32
}

func (s *sample) settle(verdict error) {
	if s.later != nil {
		s.later <- verdict
	} else {
		s.err = verdict
	}
}

// kin is equal for tenants that differ only in who they are, as most of a
// template's do. It decides the order of work, and never a verdict.
func (s *sample) kin() uint32 {
	if s.kind == 0 {
		data := s.data
		if img, err := image.Open(data); err == nil {
			t := img.UnPack()
			t.Name, t.Version, t.Release, t.Domains, t.KeyPairs = "", 0, "", nil, nil
			t.Life, t.Lineage, t.EdgeId, t.Secret = 0, 0, "", nil
			data = image.Encode(t)
		}
		s.kind = max(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)), 1)
	}
	return s.kind
}

// sift tastes samples in batches. It settles those that finish, and gives to suspect
// each that upsets a taster, with its kin: a poisoned template then costs the others
// one upset, not one for each tenant. It stops at an error or after that many upsets,
// and returns the samples that it has not reached.
func sift(samples []*sample, taste func([][]byte) (outcome, error), upsets int, suspect func(*sample)) ([]*sample, error) {
	for len(samples) > 0 && upsets > 0 {
		images := nextOrder(samples)
		result, err := taste(images)
		if err != nil {
			return samples, err
		}
		for i, verdict := range result.verdicts {
			samples[i].settle(verdict)
		}
		if samples = samples[len(result.verdicts):]; len(result.verdicts) == len(images) {
			continue
		}
		upsets--
		culprit := samples[0]
		if samples = samples[1:]; result.upset == nil || result.upset.outside || len(samples) == 0 {
			suspect(culprit)
			continue
		}
		kin := culprit.kin()
		suspect(culprit)
		samples = slices.DeleteFunc(samples, func(s *sample) bool {
			related := s.kin() == kin
			if related {
				suspect(s)
			}
			return related
		})
	}
	return samples, nil
}

func nextOrder(samples []*sample) (images [][]byte) {
	size := 0
	for _, s := range samples[:min(len(samples), orderImages)] {
		if size += len(s.data); size > orderBytes && len(images) > 0 {
			break
		}
		images = append(images, s.data)
	}
	return images
}

package store

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// A tenant's configuration may go back on a node that cannot reach control. Its
// certificates must not, so the images that it can return to are given the present ones.

// WithCertificates returns the earlier image with the present one's certificates, for each
// domain where those are valid at now and outlast its own. It returns nil if there is none.
func WithCertificates(earlier, present *image.Image, now time.Time) []byte {
	return graft(earlier, present, now, func(string, time.Time) bool { return true })
}

// MendCertificates returns an image from control, which may have lost its store, with the present
// one's valid certificates where its own have expired, and for the sorted hosts that await one.
func MendCertificates(data []byte, present *image.Image, awaiting []string, now time.Time) []byte {
	next, err := image.Open(data)
	if err != nil {
		return data
	}
	mended := graft(next, present, now, func(host string, end time.Time) bool {
		_, awaits := slices.BinarySearch(awaiting, host)
		return awaits || !end.IsZero() && !end.After(now)
	})
	if mended == nil {
		return data
	}
	return mended
}

// graft is WithCertificates for the domains that lacking chooses, by the end of their own certificates.
func graft(earlier, present *image.Image, now time.Time, lacking func(host string, end time.Time) bool) []byte {
	var (
		out, from *fb.TenantT
		was, is   fb.Domain
		// placed gives the index in out of each pair that it has taken.
		placed = map[uint32]uint32{}
	)
	for i := range earlier.DomainsLength() {
		earlier.Domains(&was, i)
		j := findSame(present, &was, &is)
		if j < 0 || sameChains(earlier, &was, present, &is) {
			continue
		}
		end, own := endOf(present, &is), endOf(earlier, &was)
		if !end.After(now) || !end.After(own) || !lacking(string(was.Host()), own) {
			continue
		}
		if out == nil {
			out, from = earlier.UnPack(), present.UnPack()
		}
		out.Domains[i].KeyPairs = nil
		for _, index := range from.Domains[j].KeyPairs {
			if _, taken := placed[index]; !taken {
				placed[index], out.KeyPairs = uint32(len(out.KeyPairs)), append(out.KeyPairs, from.KeyPairs[index])
			}
			out.Domains[i].KeyPairs = append(out.Domains[i].KeyPairs, placed[index])
		}
	}
	if out == nil {
		return nil
	}
	dropUnusedPairs(out)
	data := image.Encode(out)
	if _, err := image.Open(data); err != nil {
		return nil // it has grown too large
	}
	return data
}

// dropUnusedPairs keeps an image from growing with each renewal.
func dropUnusedPairs(t *fb.TenantT) {
	all, placed := t.KeyPairs, map[uint32]uint32{}
	t.KeyPairs = nil
	for _, domain := range t.Domains {
		for k, index := range domain.KeyPairs {
			if _, kept := placed[index]; !kept {
				placed[index], t.KeyPairs = uint32(len(t.KeyPairs)), append(t.KeyPairs, all[index])
			}
			domain.KeyPairs[k] = placed[index]
		}
	}
}

// findSame sets found to img's domain with exactly the host of another image's, and returns its index, or -1.
func findSame(img *image.Image, other, found *fb.Domain) int {
	if index := img.FindDomain(other.Host(), found); index >= 0 && bytes.Equal(found.Host(), other.Host()) {
		return index
	}
	return -1
}

func chainsOf(img *image.Image, domain *fb.Domain) (chains [][]byte) {
	var pair fb.KeyPair
	for i := range domain.KeyPairsLength() {
		img.KeyPairs(&pair, int(domain.KeyPairs(i)))
		chains = append(chains, pair.ChainBytes())
	}
	return chains
}

func sameChains(a *image.Image, ofA *fb.Domain, b *image.Image, ofB *fb.Domain) bool {
	return slices.EqualFunc(chainsOf(a, ofA), chainsOf(b, ofB), bytes.Equal)
}

// endOf returns when the first of a domain's certificates expires, or zero if it has none.
func endOf(img *image.Image, domain *fb.Domain) (end time.Time) {
	for _, chain := range chainsOf(img, domain) {
		var first asn1.RawValue
		_, _ = asn1.Unmarshal(chain, &first) // a failure leaves nothing to parse
		leaf, err := x509.ParseCertificate(first.FullBytes)
		if err != nil {
			return time.Time{}
		}
		if end.IsZero() || leaf.NotAfter.Before(end) {
			end = leaf.NotAfter
		}
	}
	return end
}

// recertified reports whether any domain that two images share has other certificates in the second.
func recertified(old, next *image.Image) bool {
	var was, is fb.Domain
	for i := range old.DomainsLength() {
		if old.Domains(&was, i); findSame(next, &was, &is) >= 0 && !sameChains(old, &was, next, &is) {
			return true
		}
	}
	return false
}

// recertifyFallbacks passes tenants' certificates on to their fallbacks, for the day that
// the present image is lost. What fails here is left as it was, and still serves.
func (s *Store) recertifyFallbacks(tenants []string) {
	var (
		files   []*Staged
		targets []string
	)
	for _, tenant := range tenants {
		present, err := s.Image(tenant)
		if err != nil {
			continue
		}
		for _, folder := range []string{previousFolder, elderFolder, goodFolder} {
			var data []byte
			if earlier := s.fallbackImage(folder, tenant); earlier != nil {
				data = WithCertificates(earlier, present, time.Now())
			}
			if data == nil {
				continue
			}
			if file, err := s.Stage(data); err == nil {
				files, targets = append(files, file), append(targets, s.root+folder+tenant)
			}
		}
	}
	s.Flush(files)
	for i, file := range files {
		if file.Wait() == nil && rename(file.path, targets[i]) == nil {
			file.path = ""
		}
		file.Discard()
	}
}

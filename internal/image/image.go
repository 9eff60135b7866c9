// Package image is the form in which a node stores a tenant: one checksummed,
// self-contained FlatBuffer that is read in place.
//
// Open is the only way to get an Image, and it has followed every offset and
// index once, so reading an Image cannot panic.
package image

//go:generate flatc --go --gen-object-api --gen-onefile --go-namespace fb -o fb action.fbs cache.fbs compression.fbs egress.fbs image.fbs managed.fbs match.fbs rate.fbs rules.fbs signing.fbs tls.fbs waf.fbs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"sort"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// An image starts with the magic, the format and the CRC-32 of the rest.
const (
	magic      = "BHIM"
	headerSize = 12
)

// Format is the newest format that this release reads. It reads every earlier one.
// Format 2 is format 1 with needs, which the readers of format 1 would overlook.
const Format = 2

// MaxSize is the size of the largest image.
const MaxSize = 64 << 20

// Image is one version of one tenant. It is immutable, and safe for concurrent use.
type Image struct {
	fb.Tenant
}

// Encode returns the image of t.
func Encode(t *fb.TenantT) []byte {
	builder := flatbuffers.NewBuilder(2048)
	builder.Finish(t.Pack(builder))
	return seal(builder.FinishedBytes(), formatFor(len(t.Needs)))
}

func seal(body []byte, format uint32) []byte {
	data := append(make([]byte, 0, headerSize+len(body)), magic...)
	data = binary.LittleEndian.AppendUint32(data, format)
	data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(body))
	return append(data, body...)
}

// Open checks data and returns the image in it. The image keeps data, which
// must not change afterwards.
func Open(data []byte) (img *Image, err error) {
	if len(data) < headerSize || len(data) > MaxSize || string(data[:len(magic)]) != magic {
		return nil, errors.New("not a tenant image")
	}
	format := binary.LittleEndian.Uint32(data[4:])
	if format > Format {
		return nil, fmt.Errorf("%w: it has format %d, and this release reads up to %d; upgrade the node", ErrNewer, format, Format)
	}
	body := slices.Clip(data[headerSize:])
	if binary.LittleEndian.Uint32(data[8:]) != crc32.ChecksumIEEE(body) {
		return nil, errors.New("the image does not match its checksum")
	}
	defer func() {
		if cause := recover(); cause != nil {
			img, err = nil, fmt.Errorf("the image is malformed: %v", cause)
		}
	}()
	img = &Image{Tenant: *fb.GetRootAsTenant(body, 0)}
	if err := checkNeeds(&img.Tenant, format); err != nil {
		return nil, err
	}
	(&verifier{tenant: &img.Tenant, budget: len(body)}).verify()
	return img, nil
}

// FindDomain sets domain to the one that serves a canonical host, and returns its
// index, or -1. An exact name beats a wildcard.
func (img *Image) FindDomain(host []byte, domain *fb.Domain) int {
	if index := img.findExact(host, domain); index >= 0 {
		return index
	}
	if wildcard, ok := AppendWildcard(make([]byte, 0, 256), host); ok {
		return img.findExact(wildcard, domain)
	}
	return -1
}

// AppendWildcard appends the one wildcard that covers host: it spans one label.
func AppendWildcard(dst, host []byte) ([]byte, bool) {
	dot := bytes.IndexByte(host, '.')
	if dot <= 0 {
		return dst, false
	}
	return append(append(dst, '*'), host[dot:]...), true
}

func (img *Image) findExact(host []byte, domain *fb.Domain) int {
	index, found := sort.Find(img.DomainsLength(), func(i int) int {
		img.Domains(domain, i)
		return bytes.Compare(host, domain.Host())
	})
	if !found {
		return -1
	}
	img.Domains(domain, index)
	return index
}

// Granted returns the ranges that a restricted tenant may reach besides public addresses.
func (img *Image) Granted() (ranges []netip.Prefix) {
	for i := range img.EgressLength() {
		ranges = append(ranges, netip.MustParsePrefix(string(img.Egress(i)))) // Open has parsed it
	}
	return ranges
}

// Hosts returns the names of the tenant's domains, sorted.
func (img *Image) Hosts() []string {
	hosts := make([]string, img.DomainsLength())
	var domain fb.Domain
	for i := range hosts {
		img.Domains(&domain, i)
		hosts[i] = string(domain.Host())
	}
	return hosts
}

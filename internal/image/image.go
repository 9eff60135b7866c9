// Package image is the form in which a node stores a tenant: one checksummed,
// self-contained FlatBuffer that is read in place.
//
// Open is the only way to get an Image, and it has followed every offset and
// index once, so reading an Image cannot panic.
package image

//go:generate flatc --go --gen-object-api --gen-onefile --go-namespace fb -o fb image.fbs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sort"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// An image starts with the magic, the format and the CRC-32 of the rest.
const (
	magic      = "BHIM"
	format     = 1
	headerSize = 12
)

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
	return seal(builder.FinishedBytes())
}

func seal(body []byte) []byte {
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
	if got := binary.LittleEndian.Uint32(data[4:]); got != format {
		return nil, fmt.Errorf("the image has format %d, and this release reads format %d", got, format)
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

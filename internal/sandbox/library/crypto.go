package library

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"fmt"
	"hash"
)

const maxRandom = 64 << 10

func randomBytes(_ *Host, args []any) (any, error) {
	count := arg[float64](args, 0)
	if fits := count >= 0 && count <= maxRandom; !fits {
		return nil, fmt.Errorf("one call can give %d random bytes at most", maxRandom)
	}
	random := make([]byte, int(count))
	_, err := rand.Read(random)
	return random, err
}

func randomUUID(*Host, []any) (any, error) {
	var b [16]byte
	_, err := rand.Read(b[:])
	b[6], b[8] = b[6]&0x0F|0x40, b[8]&0x3F|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]), err
}

// digest takes an algorithm, a message and, for an HMAC, a key.
func digest(_ *Host, args []any) (any, error) {
	var start func() hash.Hash
	switch name := arg[string](args, 0); name {
	case "md5":
		start = md5.New
	case "sha1":
		start = sha1.New
	case "sha256":
		start = sha256.New
	case "sha384":
		start = sha512.New384
	case "sha512":
		start = sha512.New
	default:
		return nil, fmt.Errorf("there is no hash %.20q; use md5, sha1, sha256, sha384 or sha512", name)
	}
	sum := start()
	if arg[any](args, 2) != nil {
		sum = hmac.New(start, bytesArg(args, 2))
	}
	sum.Write(bytesArg(args, 1))
	return sum.Sum(nil), nil
}

func sameBytes(_ *Host, args []any) (any, error) {
	return subtle.ConstantTimeCompare(bytesArg(args, 0), bytesArg(args, 1)) == 1, nil
}

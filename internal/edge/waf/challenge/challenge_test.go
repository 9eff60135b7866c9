package challenge

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"net/netip"
	"testing"
	"time"
)

var (
	terms  = Terms{Secret: []byte("secret"), Lifetime: time.Hour, Difficulty: 8}
	client = Client{Host: []byte("a.test"), UserAgent: []byte("browser"), Address: netip.MustParseAddr("2001:db8::1")}
	issued = time.Unix(1_800_000_000, 0)
)

// solve returns a cookie whose hash has exactly so many zero bits.
func solve(zeros int) string {
	for nonce := uint32(0); ; nonce++ {
		pass := binary.BigEndian.AppendUint32(terms.puzzle(&client, issued.Unix()), nonce)
		if sum := sha256.Sum256(pass); bits.LeadingZeros32(binary.BigEndian.Uint32(sum[:])) == zeros {
			return Cookie + "=" + hex.EncodeToString(pass)
		}
	}
}

func TestAPassIsForOneClientAndAWhile(t *testing.T) {
	type trial struct {
		Terms
		Client
		cookies string
		now     time.Time
	}
	pass := solve(terms.Difficulty)
	for what, c := range map[string]struct {
		change func(*trial)
		passes bool
	}{
		"as issued":             {func(*trial) {}, true},
		"among others":          {func(r *trial) { r.cookies = "a=1; " + solve(0) + "; " + pass + "; b=2" }, true},
		"in the same network":   {func(r *trial) { r.Address = netip.MustParseAddr("2001:db8::2") }, true},
		"near its end":          {func(r *trial) { r.now = issued.Add(time.Hour - time.Second) }, true},
		"on a slow clock":       {func(r *trial) { r.now = issued.Add(-time.Minute) }, true},
		"at its end":            {func(r *trial) { r.now = issued.Add(time.Hour) }, false},
		"long before its issue": {func(r *trial) { r.now = issued.Add(-time.Hour) }, false},
		"with too little work":  {func(r *trial) { r.cookies = solve(terms.Difficulty - 1) }, false},
		"cut short":             {func(r *trial) { r.cookies = pass[:len(pass)-1] }, false},
		"in another network":    {func(r *trial) { r.Address = netip.MustParseAddr("2001:db8:0:1::1") }, false},
		"in another browser":    {func(r *trial) { r.UserAgent = []byte("other") }, false},
		"on another host":       {func(r *trial) { r.Host = []byte("b.test") }, false},
		"at another tenant":     {func(r *trial) { r.Secret = []byte("other") }, false},
	} {
		r := trial{terms, client, pass, issued}
		if c.change(&r); r.Passed(&r.Client, []byte(r.cookies), r.now) != c.passes {
			t.Errorf("%s: passing is %t", what, !c.passes)
		}
	}
}

func TestAnEmptySecretIsNotTheKey(t *testing.T) {
	// HMAC pads its key with zeros, so the forger's is the empty one.
	bare, forger := Terms{Lifetime: time.Hour}, Terms{Secret: []byte{0}}
	for maker, passes := range map[*Terms]bool{&bare: true, &forger: false} {
		pass := fmt.Appendf(nil, "%s=%x00000000", Cookie, maker.puzzle(&client, issued.Unix()))
		if bare.Passed(&client, pass, issued) != passes {
			t.Errorf("a pass made with the secret %v: passing is %t", maker.Secret, !passes)
		}
	}
}

func FuzzPassed(f *testing.F) {
	f.Add(solve(0))
	f.Fuzz(func(t *testing.T, cookies string) {
		other := Terms{Secret: []byte("other"), Lifetime: time.Hour}
		if other.Passed(&client, []byte(cookies), issued) {
			t.Error("it passes without the secret")
		}
	})
}

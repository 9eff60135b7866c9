// Package schedule is the policy of issuance: when a host is tried again, when a
// certificate is renewed, and whether a rate limit has room. It is pure: the clock
// and chance are arguments, where chance is a number from 0 up to 1.
package schedule

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Rate allows Count events at once, and one more after each Per/Count. The zero Rate allows any number.
//
// What has been spent of a rate is one time: that at which all of it is back.
type Rate struct {
	Count int
	Per   time.Duration
}

const (
	maxCount = 1_000_000
	maxPer   = 365 * 24 * time.Hour
)

// ParseRate reads one such as 300/3h, 20/m or 50/7d, or "off" for the zero Rate.
func ParseRate(text string) (Rate, error) {
	if text == "off" {
		return Rate{}, nil
	}
	number, period, _ := strings.Cut(text, "/")
	count, _ := strconv.Atoi(number)
	if period != "" && (period[0] < '0' || period[0] > '9') {
		period = "1" + period
	}
	per, _ := time.ParseDuration(period)
	if days, err := strconv.ParseUint(strings.TrimSuffix(period, "d"), 10, 16); err == nil && strings.HasSuffix(period, "d") {
		per = time.Duration(days) * 24 * time.Hour
	}
	if count < 1 || count > maxCount || per <= 0 || per > maxPer {
		return Rate{}, fmt.Errorf("%q is not a rate; write a count up to %d and a period up to 365d, such as 300/3h, or off", text, maxCount)
	}
	return Rate{Count: count, Per: per}, nil
}

func (r Rate) String() string {
	per := strings.Replace(strings.Replace(r.Per.String(), "m0s", "m", 1), "h0m", "h", 1)
	return fmt.Sprintf("%d in %s", r.Count, per)
}

// Step is the time in which one event comes back.
func (r Rate) Step() time.Duration {
	if r.Count == 0 {
		return 0
	}
	return r.Per / time.Duration(r.Count)
}

// Rank is the precedence of an order. Each rank leaves a tenth of a rate to each above it.
type Rank int

// The ranks, highest first.
const (
	Renewal Rank = iota
	New
	// Bulk is for a new order by a tenant that has used up its Allowance.
	Bulk
)

// Allowance is how many new orders a tenant has before they rank as Bulk.
var Allowance = Rate{Count: 5, Per: time.Hour}

// Opens returns when there is room for one event of a rank.
func (r Rate) Opens(spent time.Time, rank Rank) time.Time {
	if r.Count == 0 {
		return time.Time{}
	}
	kept := min(int(rank)*((r.Count+5)/10), r.Count-1)
	return spent.Add(-time.Duration(r.Count-kept-1) * r.Step())
}

// Room returns how many events of a rank there is room for.
func (r Rate) Room(spent, now time.Time, rank Rank) int {
	opens := r.Opens(spent, rank)
	switch {
	case opens.After(now):
		return 0
	case r.Step() == 0:
		return maxCount
	case spent.Before(now):
		opens = r.Opens(now, rank)
	}
	return 1 + int(now.Sub(opens)/r.Step())
}

// Spend returns what has been spent after one more event.
func (r Rate) Spend(spent, now time.Time) time.Time {
	if spent.Before(now) {
		spent = now
	}
	return spent.Add(r.Step())
}

// Limits are those that a CA sets. A zero one is no limit.
type Limits struct {
	// Orders is for an account, and Domain for the new hosts under one registered domain.
	Orders, Domain Rate
	// Host is for a host's certificates, and Failures for its failed validations.
	Host, Failures Rate
}

// LetsEncrypt returns the limits of that CA.
func LetsEncrypt() Limits {
	const week = 7 * 24 * time.Hour
	return Limits{Orders: Rate{300, 3 * time.Hour}, Domain: Rate{50, week}, Host: Rate{5, week}, Failures: Rate{5, time.Hour}}
}

// Spread returns how long the nth of many renewals, from 0, is put off, so that they take
// half of a rate at most, and are at least a step apart.
func Spread(n int, rate Rate, step time.Duration) time.Duration {
	const longest = 100 * maxPer
	return time.Duration(min(max(float64(n)*float64(step), float64(n-rate.Count/2)*float64(2*rate.Step())), float64(longest)))
}

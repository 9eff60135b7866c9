package schedule

import "time"

const day = 24 * time.Hour

// jitter returns from three quarters of d to all of it.
func jitter(d time.Duration, chance float64) time.Duration {
	return d - time.Duration(chance*float64(d/4))
}

// Recheck returns the pause for a host that has not pointed here for some time.
func Recheck(waited time.Duration, chance float64) time.Duration {
	if waited > 3*day {
		return jitter(time.Hour, chance)
	}
	return jitter(min(max(waited/8, time.Second), 5*time.Minute), chance)
}

// Probe returns the pause for a CA that has been down for some time.
func Probe(down time.Duration, chance float64) time.Duration {
	return jitter(min(max(down/4, time.Second), 2*time.Minute), chance)
}

// Retry returns the pause after some failures in a row. It grows faster, and further, where
// they are costly: each used up an order. left is how long the host's certificate still
// lasts, and while that is above zero, several attempts fit into it.
func Retry(failures int, costly bool, left time.Duration, chance float64) time.Duration {
	pause, factor, longest := time.Second, time.Duration(2), 10*time.Minute
	if costly {
		pause, factor, longest = 2*time.Second, 4, 6*time.Hour
	}
	if costly && failures > 32 {
		longest = day
	}
	if left > 0 {
		longest = min(longest, max(left/4, 5*time.Second))
	}
	for ; failures > 1 && pause < longest; failures-- {
		pause *= factor
	}
	return jitter(min(pause, longest), chance)
}

// Life is that of a certificate, from when it was received.
type Life struct {
	Begins, Expires time.Time
	// Hasty counts the certificates before it, in a row, that were replaced while Young.
	Hasty int
}

func (l Life) length() time.Duration { return l.Expires.Sub(l.Begins) }

// Young reports whether less than a tenth of the life has passed.
func (l Life) Young(now time.Time) bool { return now.Sub(l.Begins) < l.length()/10 }

// RenewAt returns a time within the window that the CA suggests or, with a zero window, shortly before
// two thirds of the life. A tenth of the life is always left for failures. A CA that wants
// each new certificate replaced at once is obeyed ever more slowly.
func (l Life) RenewAt(window [2]time.Time, chance float64) time.Time {
	start, end, latest := window[0], window[1], l.Expires.Add(-l.length()/10)
	// A window that spans the life advises nothing.
	if start.IsZero() || l.Young(start) && end.After(latest) {
		end = l.Begins.Add(l.length() / 3 * 2)
		start = end.Add(-l.length() / 30)
	}
	if end.After(latest) {
		end = latest
	}
	if start.Before(l.Begins) {
		start = l.Begins
	}
	at := end
	if start.Before(end) {
		at = start.Add(time.Duration(chance * float64(end.Sub(start))))
	}
	earliest := l.Begins
	if l.Hasty > 0 {
		earliest = earliest.Add(min(2*time.Second<<(2*min(l.Hasty, 12)), l.length()/3))
	}
	if at.Before(earliest) {
		return earliest
	}
	return at
}

// NextLook returns when to ask the CA for its window again. asked is its Retry-After, or zero.
func (l Life) NextLook(now, asked time.Time, chance float64) time.Time {
	if asked.IsZero() {
		return now.Add(jitter(min(max(l.length()/8, time.Second), 6*time.Hour), chance))
	}
	wait := min(max(asked.Sub(now), time.Second), day)
	return now.Add(wait + time.Duration(chance*float64(wait/10)))
}

package policy

// A delay follows a change of answers as readings will show it. Cached answers expire evenly
// over the TTL, and three lags in a row have the same mean and spread as that. The last
// stage is the gauge's own smoothing.
type delay [4]float64

func settled(value float64) delay { return delay{value, value, value, value} }

func (d *delay) follow(t tick, value, smoothing float64) {
	weight := t.elapsed / (t.elapsed + (t.ttl/2+readingAge)/3)
	for i := range 3 {
		d[i] += (value - d[i]) * weight
		value = d[i]
	}
	d[3] += (value - d[3]) * smoothing
}

// add is for a delay that follows zero: it then holds what is yet to show.
func (d *delay) add(amount float64) {
	for i := range d {
		d[i] += amount
	}
}

func (d *delay) shown() float64 { return d[3] }

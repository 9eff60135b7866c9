package trace

// reserve is how many times its own use a claimant must leave free. One claimant thus gets
// a quarter at most, n busy ones 1/(n+3) each, and there is room left for a quiet one.
const reserve = 3

// claimant is a tenant's spans of one kind: those that clients asked for, or the others.
type claimant struct {
	tenant string
	asked  bool
}

// allowance shares a quantity between claimants that are not known beforehand.
// Its memory grows only with those that have had some since the last reset.
type allowance struct {
	limit, used int
	by          map[claimant]int
}

func newAllowance(limit int) allowance { return allowance{limit: limit, by: map[claimant]int{}} }

func (a *allowance) take(who claimant, amount int) bool {
	if free := a.limit - a.used; amount > free || a.by[who]*reserve >= free {
		return false
	}
	a.used += amount
	a.by[who] += amount
	return true
}

func (a *allowance) reset() {
	a.used = 0
	clear(a.by)
}

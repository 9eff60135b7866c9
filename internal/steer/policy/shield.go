package policy

const target = 0.75

type gauge struct{ work, shown float64 }

type shedding struct{ neighbours []int }

func (s *site) keepMeters(*ground)          {}
func (s *site) read(tick, map[string]Sight) {}
func (s *site) room(level float64) float64  { return max(level*s.capacity-s.work, 0) }
func (s *site) shedShare() float64          { return 0 }
func (s *site) route(tick, *roster) route   { return route{} }
func (r *realm) shield(tick)                {}

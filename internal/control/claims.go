package control

import (
	"fmt"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// claims is the contest for hosts among the tenants of one plan.
type claims struct {
	// freedBy and takenBy hold, by host, the change that gives it up or takes it.
	freedBy, takenBy map[string]*change
}

// judgeHosts refuses each change that wants a host which another tenant keeps,
// or which an earlier change of the batch takes.
func (p *planner) judgeHosts() error {
	contest := claims{freedBy: map[string]*change{}, takenBy: map[string]*change{}}
	for _, c := range p.tenantChanges {
		if c.accepted() {
			for _, host := range c.hosts.released {
				contest.freedBy[host] = c
			}
		}
	}
	for _, c := range p.tenantChanges {
		if !c.accepted() {
			continue
		}
		gained := c.hosts.claimed
		holders := map[string]string{}
		for _, host := range gained {
			holder, err := p.tx.Holder(host)
			if err != nil {
				return err
			}
			if holder = contest.holder(host, holder); holder != "" {
				holders[host] = holder
			}
		}
		if len(holders) > 0 {
			contest.refuse(c, holders)
			continue
		}
		for _, host := range gained {
			contest.takenBy[host] = c
			p.movesHosts = p.movesHosts || contest.freedBy[host] != nil
		}
	}
	return nil
}

// holder returns who has a host as the plan stands, given who has it in the store.
func (k *claims) holder(host, stored string) string {
	if taker := k.takenBy[host]; taker != nil && taker.accepted() {
		return taker.ref.Name
	}
	if giver := k.freedBy[host]; giver != nil && giver.accepted() {
		return ""
	}
	return stored
}

// refuse refuses c for the hosts in holders. Its tenant then keeps the hosts that
// c would have freed, so the changes that counted on those are refused in turn.
func (k *claims) refuse(c *change, holders map[string]string) {
	c.refusal = &Refusal{Cause: Conflict}
	for i, domain := range c.draft.next.Domains {
		if holder, taken := holders[domain.Host]; taken {
			c.refusal.Problems = append(c.refusal.Problems, tenant.Problem{
				Path:    fmt.Sprintf("domains[%d]", i),
				Message: fmt.Sprintf("%s belongs to tenant %q; remove it there first, or use another host", domain.Host, holder),
			})
		}
	}
	for _, host := range c.hosts.released {
		if taker := k.takenBy[host]; taker != nil && taker.accepted() {
			k.refuse(taker, map[string]string{host: c.ref.Name})
		}
	}
}

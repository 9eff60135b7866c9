package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/handoff"
	"github.com/bulkhead/bulkhead/internal/node/ingress"
	"github.com/bulkhead/bulkhead/internal/node/roster"
)

const (
	// dyingTime is how long a process that was just killed may still hold a lock or a port.
	dyingTime = 500 * time.Millisecond
	// stopWithin is how long a process that holds no client's connection has to stop.
	stopWithin = 3 * time.Second
)

// within reports whether done comes true in the time given.
func within(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(watchEvery) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// persists reports whether an obstacle is more than a dying process's.
func persists(obstacle func() bool) bool {
	return !within(dyingTime, func() bool { return !obstacle() })
}

// orphans are the processes that an earlier supervisor left in the data folder.
type orphans struct {
	roster *roster.Roster
	ports  []string
	remains
	// returning is a connection that an old worker has sent back, and that the new
	// ingress has had no room for yet.
	returning   []byte
	returningFD int
}

// remains are part of a handover.
type remains struct {
	PIDs map[node.Role][]int
	// Told is when each role was asked to stop.
	Told map[node.Role]time.Time
	// Returns is the channel on which the old workers send connections back, or -1.
	Returns int
}

// claimData makes this process the folder's supervisor.
func claimData(data string) (*orphans, error) {
	if err := os.MkdirAll(data, 0o700); err != nil {
		return nil, explainDisk(data, err)
	}
	r, err := roster.Open(data)
	if err != nil {
		return nil, explainDisk(data, err)
	}
	var inUse *roster.InUseError
	if persists(func() bool { err = r.Lead(); return errors.As(err, &inUse) }) {
		return nil, fmt.Errorf("the data folder %s is %w; stop that Bulkhead, or choose another --data", data, inUse)
	} else if err != nil {
		return nil, explainDisk(data, err)
	}
	o := &orphans{roster: r, remains: remains{PIDs: map[node.Role][]int{}, Told: map[node.Role]time.Time{}, Returns: -1}}
	for _, role := range []node.Role{node.Control, node.Agent, node.Ingress, node.Worker, node.Link, node.Hub} {
		o.PIDs[role] = r.Members(role.Roll())
	}
	return o, nil
}

// alive returns a role's orphans that still are.
func (o *orphans) alive(role node.Role) []int {
	if len(o.PIDs[role]) > 0 {
		members := o.roster.Members(role.Roll())
		o.PIDs[role] = slices.DeleteFunc(o.PIDs[role], func(pid int) bool { return !slices.Contains(members, pid) })
	}
	return o.PIDs[role]
}

func (o *orphans) signal(role node.Role, send func(pid int)) {
	for _, pid := range o.alive(role) {
		send(pid)
	}
}

// ask tells a role's orphans to stop, once, and kills them if they have had
// patience to do so. It reports whether they are gone.
func (o *orphans) ask(role node.Role, patience time.Duration) bool {
	if told, ok := o.Told[role]; !ok {
		o.Told[role] = time.Now()
		o.signal(role, node.Drain)
	} else if time.Since(told) > patience {
		o.signal(role, kill)
	}
	return len(o.alive(role)) == 0
}

// stop ends the orphans of these roles, and waits until they are gone.
func (o *orphans) stop(roles ...node.Role) {
	for _, role := range roles {
		within(2*stopWithin, func() bool { return o.ask(role, stopWithin) })
	}
}

// retire drains the old serving processes once the new ones serve: ingress first,
// so that nothing is offered to a worker that has stopped taking it. Cells, the link and
// the hub are on the workers' roll. It reports whether any is left.
func (o *orphans) retire(replaced bool, drainTimeout time.Duration) bool {
	if !replaced {
		return len(o.alive(node.Ingress))+len(o.alive(node.Worker)) > 0
	}
	ingressGone := o.ask(node.Ingress, ingressDrain)
	// The new workers need its connectors now. It serves the old ones for as long as they do.
	o.ask(node.Hub, ingressDrain+drainTimeout+stopWithin)
	return !ingressGone || !o.ask(node.Worker, drainTimeout+stopWithin)
}

// forward passes what the old workers send back to the new ingress, and reports
// whether more may come.
func (o *orphans) forward(to int) bool {
	// Until the old ingress is told to go, they are its own.
	for _, told := o.Told[node.Ingress]; told && o.Returns >= 0; {
		if o.returning == nil {
			if !readable(o.Returns) {
				break
			}
			data, fd, err := handoff.Receive(o.Returns, make([]byte, handoff.MaxSize))
			if errors.Is(err, handoff.ErrClosed) {
				closeAll(&o.Returns)
			}
			if fd < 0 {
				break
			}
			o.returning, o.returningFD = data, fd
		}
		if errors.Is(handoff.Send(to, o.returning, o.returningFD), unix.EAGAIN) {
			break
		}
		o.returning = nil
		closeAll(&o.returningFD)
	}
	return o.Returns >= 0
}

// listeners returns those of any one old ingress.
func (o *orphans) listeners() []ingress.Bequest {
	for _, pid := range o.alive(node.Ingress) {
		if bequests, err := ingress.Inherit(pid); err == nil {
			if last := len(bequests) - 1; last >= 0 && bequests[last].Flag == ingress.Returns {
				o.Returns, bequests = bequests[last].FD, bequests[:last]
			}
			for _, bequest := range bequests {
				_, port, _ := net.SplitHostPort(bequest.Flag)
				o.ports = append(o.ports, port)
			}
			return bequests
		}
	}
	return nil
}

// holdsPort reports whether an old ingress may be what listens on an address's port.
func (o *orphans) holdsPort(address string) bool {
	_, port, _ := net.SplitHostPort(address)
	return len(o.alive(node.Ingress)) > 0 && (o.ports == nil || slices.Contains(o.ports, port))
}

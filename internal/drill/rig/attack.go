package rig

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// attackerAddress is not the other clients', as a real attacker's is not.
	attackerAddress = "127.0.0.2"
	// attackerNice yields to the measuring clients, and still attacks on a busy machine.
	attackerNice = 10
	// failurePause keeps a client that is turned away from spinning.
	failurePause = 10 * time.Millisecond
	// leakLimit bounds what an edge that fails to contain a leak can lose: 2 GiB.
	leakLimit = 128
)

// Attack is a number of like clients. Each waits for its answer, and for Every.
type Attack struct {
	Client
	Clients int
	// Limit bounds the requests of them all, if it is not 0.
	Limit int
}

// FaultAttack sends requests to a tenant's FaultPath again and again, at a pace that
// suits the fault, or the fault that a variant's name begins with.
func FaultAttack(edge Edge, tenant, fault string) Attack {
	attack := Attack{Clients: 2, Client: Client{
		Edge: edge, Hosts: []string{Host(tenant)}, Path: FaultPath, Every: 100 * time.Millisecond, Timeout: 2 * time.Second,
	}}
	switch family, _, _ := strings.Cut(fault, "_"); family {
	case "spin":
		attack.Clients = 4
	case "leak":
		attack.Every, attack.Limit = 200*time.Millisecond, leakLimit
	}
	return attack
}

// FloodAttack makes full TLS handshakes from 64 clients, as fast as they are answered.
func FloodAttack(edge Edge, host string) Attack {
	return Attack{Clients: 64, Client: Client{Edge: edge, Protocol: HTTP1TLS, Hosts: []string{host}, Fresh: true}}
}

// Attacker is an attack's own low-priority process, which keeps its work from
// delaying the clients that measure.
type Attacker struct {
	Record
	process *Process
	orders  io.WriteCloser
	read    chan struct{}
}

// Arm returns an attacker that is ready to begin.
func (y *Yard) Arm(attack Attack) (*Attacker, error) {
	cmd := command(y.binary, "attack", AttackJob)
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// A pipe of our own, since Wait would close exec's with samples still in it.
	results, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = theirs, os.Stderr
	a := &Attacker{orders: orders, read: make(chan struct{})}
	a.process, err = y.start(cmd)
	_ = theirs.Close()
	decoder := json.NewDecoder(results)
	if err == nil {
		err = errors.Join(json.NewEncoder(orders).Encode(attack), decoder.Decode(new(bool)))
	}
	if err != nil {
		_ = results.Close()
		return nil, fmt.Errorf("the attacking clients did not start: %w", err)
	}
	go func() {
		defer close(a.read)
		defer results.Close()
		for sample := (Sample{}); decoder.Decode(&sample) == nil; sample = (Sample{}) {
			a.add(sample)
		}
	}()
	return a, nil
}

// Begin starts the attack, and returns the time.
func (a *Attacker) Begin() (time.Time, error) {
	return time.Now(), json.NewEncoder(a.orders).Encode(true)
}

// Stop returns the samples of the requests that had ended. It may be called again.
func (a *Attacker) Stop() Samples {
	a.process.Kill()
	<-a.read
	return a.Samples()
}

// RunAttack is the attacker's process. All is JSON: it reads an Attack, writes true,
// reads true, and then writes a Sample for each request until its input ends.
func RunAttack(orders io.Reader, results io.Writer) error {
	decoder, encoder := json.NewDecoder(bufio.NewReader(orders)), json.NewEncoder(results)
	var attack Attack
	if err := decoder.Decode(&attack); err != nil || len(attack.Hosts) == 0 {
		return errors.New("this command is a part of `bulkhead drill`; run that")
	}
	// A socket that is bound to loopback reaches nothing else.
	attack.From = attackerAddress
	if err := errors.Join(lowerPriority(), encoder.Encode(true)); err != nil {
		return err
	}
	if decoder.Decode(new(bool)) != nil {
		return nil
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var (
		writing sync.Mutex
		sent    atomic.Int64
	)
	for i := range attack.Clients {
		go func() {
			s := session{Client: &attack.Client}
			rest := attack.Every * time.Duration(i) / time.Duration(attack.Clients)
			for Pause(ctx, rest) == nil && (attack.Limit == 0 || sent.Add(1) <= int64(attack.Limit)) {
				sample := s.ask(ctx, time.Now())
				if rest = attack.Every - sample.Latency(); sample.Failed() {
					rest = max(rest, failurePause)
				}
				writing.Lock()
				_ = encoder.Encode(sample) // where the reader has gone, the input ends too
				writing.Unlock()
			}
		}()
	}
	_, err := io.Copy(io.Discard, orders)
	return err
}

// lowerPriority goes over the threads until it finds no new one, since priority is
// each thread's own, and a new thread takes its maker's.
func lowerPriority() error {
	for done, found := map[int]bool{}, true; found; {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		found = false
		for _, thread := range threads {
			if id, err := strconv.Atoi(thread.Name()); err == nil && !done[id] {
				done[id], found = true, true
				_ = unix.Setpriority(unix.PRIO_PROCESS, id, attackerNice) // refused only where it is lower already
			}
		}
	}
	return nil
}

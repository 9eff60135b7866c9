package taster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"
)

// patience is how long a taster may go without progress. It does not go by the wall
// clock, which a busy or frozen machine runs down too. Nothing in a tasting waits
// for anything, so a taster that can run and does not is stuck.
type patience struct {
	// tick is the time between looks.
	tick time.Duration
	// asleep bounds the time in which no thread was runnable, and cpu the processor time.
	asleep, cpu time.Duration
	// wholeImage says that only the end of an image is progress, not each step.
	wholeImage bool
	memory     int64
}

const (
	// A taster may have baseMemory resident, and memoryPerByte for each byte of its images.
	baseMemory    = 256 << 20
	memoryPerByte = 32
	// cpuPerMiB is added to a step's processor time, since loading is one step.
	cpuPerMiB = time.Second
	// A taster that sleeps for waitingAsleep with an order to read is replaced.
	waitingAsleep = 2 * time.Second
	// After starvedAfter without progress, whatever the reason, it is replaced too.
	starvedAfter = time.Minute
)

var (
	// brisk is for a taster that others wait for. Outlasting it only makes an image a suspect.
	brisk = patience{tick: 5 * time.Millisecond, asleep: 20 * time.Millisecond, cpu: 50 * time.Millisecond, wholeImage: true}
	// thorough is for an image that is alone.
	thorough = patience{tick: 20 * time.Millisecond, asleep: 600 * time.Millisecond, cpu: time.Second}
)

func (l patience) stretchedFor(images [][]byte) patience {
	var size int64
	for _, data := range images {
		size += int64(len(data))
	}
	if l.memory = baseMemory + memoryPerByte*size; !l.wholeImage {
		l.cpu += time.Duration(size) * cpuPerMiB >> 20
	}
	return l
}

// stall is a time without progress, in which the watcher was awake.
type stall struct {
	mark           uint64
	length, asleep time.Duration
	// cpu is the processor time that the process had used at its start.
	cpu time.Duration
}

// watch returns nil when answered is closed, or why the process must be killed.
func (p *process) watch(ctx context.Context, answered <-chan struct{}, limits patience) *upset {
	ticker := time.NewTicker(limits.tick)
	defer ticker.Stop()
	var current *stall
	for last := time.Now(); ; last = time.Now() {
		select {
		case <-answered:
			return nil
		case <-ctx.Done():
			return p.newUpset("was stopped", "", true)
		case <-ticker.C:
		}
		// A tick that comes very late says only that the watcher was frozen too.
		elapsed := min(time.Since(last), 3*limits.tick)
		used, mark := readUsage(p.pid()), p.progress.steps.Load()
		if limits.wholeImage {
			mark = p.progress.tasted.Load() + p.progress.compiled.Load()
		}
		if used.resident > limits.memory {
			return p.newUpset(fmt.Sprintf("took over %d MiB of memory", limits.memory>>20), "", false)
		}
		if current == nil || current.mark != mark {
			current = &stall{mark: mark, cpu: used.cpu}
		} else if upset := p.judge(current, used, elapsed, limits); upset != nil {
			return upset
		}
	}
}

// judge adds elapsed to a stall.
func (p *process) judge(s *stall, used usage, elapsed time.Duration, limits patience) *upset {
	if s.length += elapsed; !used.stopped && asleep(p.pid()) {
		s.asleep += elapsed
	}
	if in := phase(p.progress.phase.Load()); in == waiting || in == compiling {
		s.cpu, limits.asleep = used.cpu, waitingAsleep
	}
	switch {
	case used.stopped:
		return p.newUpset("was frozen", "", true)
	case s.asleep > limits.asleep:
		return p.newUpset("hung", "", false)
	case used.cpu-s.cpu > limits.cpu:
		return p.newUpset("hung", "busy, with no progress", false)
	case s.length > starvedAfter+limits.cpu:
		return p.newUpset("got too little processor time", "", true)
	}
	return nil
}

// usage is what the kernel says of a process. It is zero for one that has gone.
type usage struct {
	cpu      time.Duration
	resident int64
	stopped  bool
}

// The places in a stat file of /proc, counted from the field after the name.
const (
	statState, statUserTime, statSystemTime, statResident = 0, 11, 12, 21

	statTick = 10 * time.Millisecond
)

func readStat(folder string) [][]byte {
	text, _ := os.ReadFile(folder + "/stat")
	if fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:]); len(fields) > statResident {
		return fields
	}
	return nil
}

func readUsage(pid int) usage {
	stat := readStat("/proc/" + strconv.Itoa(pid))
	if stat == nil {
		return usage{}
	}
	number := func(at int) int64 {
		n, _ := strconv.ParseInt(string(stat[at]), 10, 64)
		return n
	}
	return usage{
		cpu:      time.Duration(number(statUserTime)+number(statSystemTime)) * statTick,
		resident: number(statResident) * int64(os.Getpagesize()),
		stopped:  string(stat[statState]) == "T",
	}
}

// asleep reports whether no thread of a process is running, or waiting for a
// processor or a disk.
func asleep(pid int) bool {
	folder := "/proc/" + strconv.Itoa(pid) + "/task/"
	threads, _ := os.ReadDir(folder)
	for _, thread := range threads {
		if stat := readStat(folder + thread.Name()); stat == nil || string(stat[statState]) != "S" {
			return false
		}
	}
	return len(threads) > 0
}

package taster

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// TestMain lets the test binary be a taster.
func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], arguments) {
		m.Run()
	} else if err := serve(withBugs); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

var damaged bool

// withBugs tastes an image, or acts out a text that starts with "bug:".
func withBugs(t *tasting, data []byte, allowFaults bool) error {
	bug, found := bytes.CutPrefix(data, []byte("bug:"))
	if !found {
		return t.taste(data, allowFaults)
	}
	t.progress.step(serving)
	// once is true for the first process that meets a bug with this file's name.
	name, file, _ := strings.Cut(string(bug), " ")
	once := func() bool { return os.Mkdir(file, 0o700) == nil }
	switch {
	case name == "panic":
		panic("index out of range\nsecond line")
	case name == "spin":
		for time.Now().Year() > 0 {
			runtime.Gosched()
		}
	case name == "hog":
		for kept := [][]byte(nil); len(kept) < 1024; t.progress.step(serving) {
			kept = append(kept, bytes.Repeat([]byte("x"), 1<<20))
		}
	case name == "slow":
		for begun := time.Now(); time.Since(begun) < 1500*time.Millisecond; {
			t.progress.step(serving)
		}
	case name == "damage":
		damaged = true
	case name == "victim" && damaged:
		panic("damaged")
	case name == "killed" && (once() || os.Mkdir(file+"2", 0o700) == nil), name == "always-killed":
		_ = unix.Kill(os.Getpid(), unix.SIGKILL)
	case name == "frozen" && (once() || os.Mkdir(file+"2", 0o700) == nil):
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
		time.Sleep(time.Minute)
	}
	return nil
}

func newTestPool(t testing.TB, allowFaults bool) *Pool {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	pool := NewPool(t.Context(), &node.Child{Config: node.Config{AllowFaults: allowFaults}, Board: b, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(pool.Close)
	return pool
}

// inProcess returns a tasting for images that are expected to do no harm.
func inProcess(t testing.TB) *tasting {
	tasting, err := newTasting(new(progress))
	testkit.Check(t, err)
	return tasting
}

func document(name, fault string) *tenant.Document {
	return &tenant.Document{
		Name: name, Domains: []tenant.Domain{{Host: name + ".test"}}, Origins: []tenant.Origin{{URL: "http://origin.invalid"}}, Fault: fault,
	}
}

func imageOf(t testing.TB, d *tenant.Document) []byte {
	t.Helper()
	data, err := translate.Image(d, translate.Inputs{Version: 1, Life: uint64(len(d.Name)), Seed: make([]byte, 32)})
	testkit.Check(t, err)
	return data
}

func open(t testing.TB, data []byte) *image.Image {
	t.Helper()
	img, err := image.Open(data)
	testkit.Check(t, err)
	return img
}

func taste(t testing.TB, pool *Pool, images ...[]byte) []Verdict {
	t.Helper()
	verdicts, err := pool.Taste(t.Context(), images)
	testkit.Check(t, err)
	return verdicts
}

// final waits for a verdict, and returns its text. That is empty for a pass.
func final(t testing.TB, v Verdict) string {
	t.Helper()
	if v.Later != nil {
		v.Err = testkit.Receive(t, "a verdict", v.Later)
	}
	if v.Err == nil {
		return ""
	}
	return v.Err.Error()
}

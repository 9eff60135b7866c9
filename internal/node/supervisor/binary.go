package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/node"
)

// binary is a release of Bulkhead. It is held by descriptor, so it can be run
// whatever becomes of its path.
type binary struct {
	Path string
	FD   int
	// ConfigFD holds the settings for the children that run it.
	ConfigFD int
	// hub is what hasHub has found.
	hub *bool
}

func openBinary(path string) (*binary, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	return &binary{Path: path, FD: fd, ConfigFD: -1}, err
}

func (b *binary) close() { closeAll(&b.FD, &b.ConfigFD) }

// contains reports whether the release has cells and a link, by the settings that it wrote.
func (b *binary) contains() bool {
	var settings struct{ Cells int }
	return readMemory(b.ConfigFD, &settings) == nil && settings.Cells > 0
}

// settingsFor returns a new descriptor with the settings that a role may read. The token,
// which opens every tenant's keys and may be the operator's, stays out of the processes
// that read what clients send. Fields that only a later release knows are kept.
func (b *binary) settingsFor(role node.Role) (int, error) {
	var settings map[string]json.RawMessage
	if err := readMemory(b.ConfigFD, &settings); err != nil {
		return -1, err
	}
	if role != node.Agent && role != node.Control {
		delete(settings, "FeedToken")
	}
	if role.Roll() != node.Worker.Roll() {
		delete(settings, "Tracing") // which has the collector's secrets
	}
	return newMemory("config", settings)
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// command returns the path and the descriptors with which to run the binary. Its own
// descriptor comes last and stays open, as the interpreter of a wrapper script needs.
func (b *binary) command(fds ...int) (path string, files []uintptr) {
	for _, fd := range append(fds, b.FD) {
		files = append(files, uintptr(fd))
	}
	return descriptorPath(len(fds)), files
}

// startedFrom returns the path by which this process was run. Links in it are kept,
// since a package manager may point them at the next release.
func startedFrom() string {
	if path, err := exec.LookPath(os.Args[0]); err == nil || errors.Is(err, exec.ErrDot) {
		named, _ := os.Stat(path)
		running, _ := os.Stat("/proc/self/exe")
		if path, err = filepath.Abs(path); err == nil && os.SameFile(named, running) {
			return path
		}
	}
	path, _ := os.Executable() // it needs only /proc, as all children do
	return path
}

// newMemory returns an anonymous file that holds value as JSON, or nothing if it is
// nil. Settings hold secrets, so they are passed this way and not as arguments.
func newMemory(name string, value any) (int, error) {
	fd, err := unix.MemfdCreate("bulkhead-"+name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if value != nil {
		if err = writeMemory(fd, value); err != nil {
			closeAll(&fd)
		}
	}
	return fd, err
}

func writeMemory(fd int, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if n, err := unix.Pwrite(fd, text, 0); n < len(text) {
		return fmt.Errorf("writing to memory: %w", errors.Join(io.ErrShortWrite, err))
	}
	return nil
}

func readMemory(fd int, value any) error {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(own), "memory")
	defer file.Close()
	return json.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(value)
}

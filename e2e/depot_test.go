package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// depotOrigin answers /N/… with the first N of its bytes.
type depotOrigin struct {
	data     []byte
	requests atomic.Int64
	tenants  string
}

func startDepotOrigin(t *testing.T) *depotOrigin {
	o := &depotOrigin{data: seededBytes(3 << 20)}
	url := startCleartext(t, func(w http.ResponseWriter, r *http.Request) {
		o.requests.Add(1)
		w.Header().Set("Cache-Control", "max-age=600")
		w.Header().Set("ETag", `"1"`)
		size, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[1])
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(o.data[:size]))
	}).URL
	o.tenants = fmt.Sprintf("name: shop\ndomains: shop.test\norigins: %[1]q\nroutes: {cache: true}\n---\n"+
		"name: small\ndomains: small.test\norigins: %[1]q\nroutes: {cache: true}\nlimits: {cache: 2MiB}\n", url)
	return o
}

// fetch checks a response, on a new connection, and returns how many requests the origin had for it.
func (o *depotOrigin) fetch(t *testing.T, client *http.Client, site string, size int, name string) int64 {
	t.Helper()
	defer client.CloseIdleConnections()
	before := o.requests.Load()
	response, err := client.Get(fmt.Sprintf("%s/%d/%s", site, size, name))
	if r := readReply(t, response, err); r.StatusCode != http.StatusOK || r.Text != string(o.data[:size]) {
		t.Fatalf("%s/%d/%s: got %s with %d bytes, or wrong ones", site, size, name, r.Status, len(r.Text))
	}
	return o.requests.Load() - before
}

func depotFiles(dir string) (paths []string, bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				paths, bytes = append(paths, path), bytes+info.Size()
			}
		}
		return nil
	})
	return paths, bytes
}

// depotSettle waits until no fill is under way.
func depotSettle(t *testing.T, dir string) {
	t.Helper()
	testkit.Eventually(t, "every fill has ended", func() bool {
		filling, _ := filepath.Glob(dir + "/items/*/*.????????")
		return len(filling) == 0
	})
}

func TestCacheDisk(t *testing.T) {
	t.Parallel()
	const plain, secure = "http://shop.test", "https://shop.test"
	origin, dir := startDepotOrigin(t), t.TempDir()
	e := startEdge(t, origin.tenants, "--cache-dir", dir)
	sizes := []int{1000, 1<<20 + 1}
	http1, http2 := e.client(false), e.client(true)
	each := func(name string) (requests int64) {
		for _, size := range sizes {
			requests += origin.fetch(t, http1, plain, size, name) + origin.fetch(t, http1, secure, size, name) + origin.fetch(t, http2, secure, size, name)
		}
		return requests
	}
	harm := func(edit func(data []byte) []byte) {
		depotSettle(t, dir)
		paths, _ := depotFiles(dir)
		for _, path := range paths {
			if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
				data, _ := io.ReadAll(file)
				data = edit(data)
				_, err = file.WriteAt(data, 0)
				testkit.Check(t, errors.Join(err, file.Truncate(int64(len(data))), file.Close()))
			}
		}
	}

	each("kept")
	depotSettle(t, dir)
	e.killGroup()
	e.start()
	for range 6 { // the last come from copies in memory
		same(t, "origin requests after a crash", each("kept"), 0)
	}

	// A client that has yet to read a hit is safe from what becomes of the file.
	unread, err := http1.Get(fmt.Sprint(plain, "/", sizes[1], "/kept"))
	each("flipped")
	harm(func(data []byte) []byte {
		if len(data) > 0 {
			data[len(data)/2] ^= 1
		}
		return data
	})
	same(t, "the unread hit is sound", readReply(t, unread, err).Text == string(origin.data[:sizes[1]]), true)
	each("flipped")
	each("cut")
	harm(func(data []byte) []byte { return data[:len(data)/2] })
	each("cut")
	testkit.Eventually(t, "the folder is deleted", func() bool { return os.RemoveAll(dir) == nil })
	each("cut")
	each("new")
	same(t, "origin requests once it is mended", each("new"), 0)

	depotSettle(t, dir)
	_, others := depotFiles(dir)
	for i := range 40 {
		origin.fetch(t, http1, "http://small.test", 200_000, fmt.Sprint(i))
	}
	testkit.Eventually(t, "the small tenant is within its share", func() bool {
		_, all := depotFiles(dir)
		return all-others <= 2<<20
	})
	same(t, "origin requests of its neighbour", each("new"), 0)
}

func TestCacheOnAFullDisk(t *testing.T) {
	t.Parallel()
	const size, site = 8 << 20, "http://shop.test"
	origin, e := startDepotOrigin(t), newEdge(t, "--workers", "1", "--cache-size", "1GiB")
	e.write("tenants.yaml", origin.tenants)
	e.onSmallDisk(size, 0)
	e.start()
	data := fmt.Sprintf("/proc/%d/root%s", e.Cmd.Process.Pid, e.Data)
	e.Data = data
	client := e.client(false)
	for i := range 30 {
		origin.fetch(t, client, site, 400_000, fmt.Sprint(i))
	}
	testkit.Check(t, os.WriteFile(data+"/reserve", make([]byte, size/20), 0o600))

	testkit.Eventually(t, "the cache has given up all its room", func() bool {
		filler, err := os.OpenFile(data+"/filler", os.O_WRONLY|os.O_APPEND, 0)
		testkit.Check(t, err)
		defer filler.Close()
		if _, err := filler.Write(make([]byte, size)); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
		origin.fetch(t, client, site, 100, time.Now().Format(time.RFC3339Nano))
		_, left := depotFiles(data + "/cache")
		return left < 100_000
	})
	for range 2 {
		origin.fetch(t, client, site, len(origin.data), "large")
	}
	origin.fetch(t, client, site, 1000, "small")
	same(t, "origin requests for a small object", origin.fetch(t, client, site, 1000, "small"), 0)
}

func TestCacheFollowersOutliveTheWorkerThatFills(t *testing.T) {
	t.Parallel()
	data := seededBytes(200_000)
	var requests atomic.Int64
	url := startCleartext(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		w.Header().Set("ETag", `"1"`)
		if requests.Add(1) > 1 {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		_, _ = w.Write(data[:len(data)/2])
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}).URL
	e := startEdge(t, fmt.Sprintf("name: shop\ndomains: shop.test\norigins: %q\nroutes: {cache: true}\n", url))
	var bodies []io.Reader
	for range 6 {
		response, err := e.client(false).Get("http://shop.test/")
		testkit.Check(t, err)
		defer response.Body.Close()
		_, err = io.CopyN(io.Discard, response.Body, int64(len(data)/2))
		testkit.Check(t, err)
		bodies = append(bodies, response.Body)
	}
	same(t, "origin requests", requests.Load(), 1)

search: // only the first, since the other worker may take over the fill at once
	for _, worker := range e.processes("worker") {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", worker.PID))
		for _, path := range descriptors {
			target, _ := os.Readlink(path)
			if link, err := os.Lstat(path); err == nil && strings.Contains(target, "/cache/items/") && link.Mode()&0o200 != 0 {
				signalProcess(t, worker.PID, syscall.SIGKILL)
				break search
			}
		}
	}
	whole := 0
	for _, body := range bodies {
		if rest, err := io.ReadAll(body); err == nil {
			same(t, "the rest is right", bytes.Equal(rest, data[len(data)/2:]), true)
			whole++
		}
	}
	if whole == 0 || whole == len(bodies) {
		t.Errorf("%d of %d responses were completed, want those of the other worker", whole, len(bodies))
	}
}

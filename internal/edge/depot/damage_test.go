package depot

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDamageIsAMissAndNeverWrongBytes(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{})
	random := rand.New(rand.NewPCG(3, 4))
	writer := n.worker().Partition("shop", 0)
	path := writer.path(writer.place([]byte("k")).id)
	for round := range 200 {
		data := noise(uint64(round), sizes[random.IntN(len(sizes))])
		store(t, writer, "k", noise(1000, len(data)))
		earlier, err := os.ReadFile(path)
		must(t, err)
		store(t, writer, "k", data)
		file, err := os.ReadFile(path)
		must(t, err)
		reader := Open(n.Options).Partition("shop", 0)
		if round%2 == 0 {
			expect(t, reader, "k", data)
		}
		switch at := random.IntN(len(file)); round / 2 % 4 {
		case 0:
			file[at] ^= 1 << random.IntN(8)
		case 1:
			file = file[:at]
		case 2:
			file = noise(999, len(file))
		default: // sound blocks of another body
			file = append(file[:headerSize:headerSize], earlier[headerSize:]...)
		}
		must(t, os.WriteFile(path, file, 0o600))
		it := reader.Get([]byte("k"))
		if it == nil {
			continue
		}
		var c client
		sent, err := it.Send(t.Context(), &c, 0, -1)
		if sent != int64(c.Len()) || !bytes.HasPrefix(data, c.Bytes()) || (err == nil) != (c.Len() == len(data)) {
			t.Fatalf("round %d: sent %d of %d bytes, with error %v", round, sent, len(data), err)
		}
		if err != nil {
			if !errors.Is(err, ErrDamaged) {
				t.Fatalf("round %d: %v", round, err)
			}
			expectMiss(t, "k", reader, writer)
		}
	}
}

func TestCheckFindsLaterDamageInTheMiddle(t *testing.T) {
	t.Parallel()
	a, b := newNode(t, Options{}).pair()
	store(t, a, "k", noise(1, 500_000))
	it := b.Get([]byte("k"))
	must(t, it.Check(0))
	file, err := os.OpenFile(a.path(it.body.id), os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	for info := (unix.Stat_t{Ctim: it.body.verified}); info.Ctim == it.body.verified; { // the clock may be coarse
		_, err = file.WriteAt([]byte("damage"), 300_000)
		must(t, errors.Join(err, unix.Fstat(int(file.Fd()), &info)))
	}
	if err := it.Check(0); !errors.Is(err, ErrDamaged) {
		t.Fatalf("Check says %v", err)
	}
	expectMiss(t, "k", a, b)
}

func TestStrangeThingsInAFilesPlaceAreMended(t *testing.T) {
	t.Parallel()
	for name, put := range map[string]func(path string) error{
		"pipe":   func(path string) error { return unix.Mkfifo(path, 0o600) },
		"folder": func(path string) error { return os.Mkdir(path, 0o700) },
		"link":   func(path string) error { return os.Symlink("nowhere", path) },
		"no shelf": func(path string) error {
			return errors.Join(os.RemoveAll(filepath.Dir(path)), os.WriteFile(filepath.Dir(path), nil, 0o600))
		},
	} {
		a, b := newNode(t, Options{}).pair()
		must(t, errors.Join(os.MkdirAll(a.dir, 0o700), put(a.path(a.place([]byte(name)).id))))
		expectMiss(t, name, a)
		store(t, a, name, []byte("x"))
		expect(t, b, name, []byte("x"))
	}
}

func TestWithNoDiskEachWorkerKeepsSmallItems(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{})
	must(t, n.worker().Probe())
	must(t, errors.Join(os.RemoveAll(n.Dir), os.WriteFile(n.Dir, nil, 0o600)))
	a, b := n.pair()
	if err := a.depot.Probe(); !errors.Is(err, ErrDisk) {
		t.Errorf("Probe says %v", err)
	}
	if _, err := a.Claim([]byte("large")).Begin(nil, maxHomeless+1); !errors.Is(err, ErrDisk) {
		t.Errorf("Begin says %v", err)
	}
	data := noise(1, 100_000)
	store(t, a, "k", data)
	store(t, b, "k", data)
	expect(t, a, "k", data)
	expect(t, b, "k", data)
	store(t, a, "k", nil)
	expectMiss(t, "k", b)
	b.Delete([]byte("k"))
	expectMiss(t, "k", a)
}

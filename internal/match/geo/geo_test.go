package geo

import (
	"bytes"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func database(t testing.TB, records map[string]mmdbtype.Map) string {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Test", IncludeReservedNetworks: true})
	check(t, err)
	for prefix, record := range records {
		_, network, _ := net.ParseCIDR(prefix)
		check(t, tree.Insert(network, record))
	}
	var data bytes.Buffer
	_, err = tree.WriteTo(&data)
	check(t, err)
	path := filepath.Join(t.TempDir(), "test.mmdb")
	check(t, os.WriteFile(path, data.Bytes(), 0o600))
	return path
}

func country(d *Database, address string) string {
	if code, known := d.Country(netip.MustParseAddr(address)); known {
		return string(code[:])
	}
	return ""
}

func TestCountriesAreFoundUntilTheFileIsCutShort(t *testing.T) {
	path := database(t, map[string]mmdbtype.Map{
		"192.0.2.0/24":    {"country": mmdbtype.Map{"iso_code": mmdbtype.String("SE")}},
		"2001:db8::/32":   {"country_code": mmdbtype.String("jp"), "country": mmdbtype.String("Japan")},
		"198.51.100.0/24": {"country_code": mmdbtype.String("\r\n")},
	})
	check(t, Check(path))
	d := New(path)
	for range 2 {
		for address, want := range map[string]string{"192.0.2.9": "SE", "2001:db8::1": "JP", "198.51.100.1": "", "10.0.0.1": ""} {
			if got := country(d, address); got != want {
				t.Errorf("%s is in %q, want %q", address, got, want)
			}
		}
	}
	if runtime.GOOS != "linux" {
		return
	}
	check(t, os.Truncate(path, 0))
	if country(d, "192.0.2.9") != "" || country(New(path), "192.0.2.9") != "" {
		t.Error("an empty file has a country")
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	text := filepath.Join(t.TempDir(), "countries.csv")
	check(t, os.WriteFile(text, []byte("192.0.2.0/24,SE\n"), 0o600))
	networks := database(t, map[string]mmdbtype.Map{"192.0.2.0/24": {"autonomous_system_number": mmdbtype.Uint32(1)}})
	for path, words := range map[string]string{text: "cannot be read as a MaxMind database", networks: "has no countries", t.TempDir(): "is a folder"} {
		if err := Check(path); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestBytesAreVerifiedAndOpened(t *testing.T) {
	read := func(record mmdbtype.Map) []byte {
		data, err := os.ReadFile(database(t, map[string]mmdbtype.Map{"192.0.2.0/24": record, "2001:db8::/32": record}))
		check(t, err)
		return data
	}
	data := read(mmdbtype.Map{"country_code": mmdbtype.String("SE")})
	networks, summary, err := Verify(data)
	check(t, err)
	d, err := Open(data)
	check(t, err)
	if networks != 2 || !strings.Contains(summary, "Test") || country(d, "192.0.2.9") != "SE" {
		t.Errorf("got %d networks, %q and %q", networks, summary, country(d, "192.0.2.9"))
	}
	for words, file := range map[string][]byte{
		"archive": []byte("\x1f\x8b\x08"), "CSV": []byte("network,country\n"), "cut short": data[:len(data)/2],
		"damaged": append(make([]byte, 16), data[16:]...), "no countries": read(mmdbtype.Map{"asn": mmdbtype.Uint32(1)}),
	} {
		if _, _, err := Verify(file); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func FuzzVerify(f *testing.F) {
	data, err := os.ReadFile(database(f, map[string]mmdbtype.Map{"192.0.2.0/24": {"country_code": mmdbtype.String("SE")}}))
	check(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, _, err := Verify(data); err != nil {
			return
		}
		d, err := Open(data)
		check(t, err)
		country(d, "192.0.2.9")
	})
}

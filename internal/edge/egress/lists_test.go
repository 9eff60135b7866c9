package egress

import (
	"net/netip"
	"strings"
	"testing"
)

func listOf(t *testing.T, field, entries string) List {
	list := List{Field: field, Denies: strings.HasSuffix(field, "deny")}
	for text := range strings.FieldsSeq(entries) {
		entry, err := ParseEntry(text)
		if err != nil {
			t.Fatal(err)
		}
		list.Entries = append(list.Entries, entry)
	}
	return list
}

func TestLists(t *testing.T) {
	for _, c := range []struct{ allow, deny, host, address, refusal string }{
		{"A.Test.", "", "a.test", "10.0.0.1", ""},
		{"a.test", "", "b.a.test", "", "nothing in allow"},
		{"*.a.test", "", "c.b.a.test", "10.0.0.1", ""},
		{"*.a.test", "", "a.test", "", "nothing in allow"},
		{"*.a.test", "", "evila.test", "", "nothing in allow"},
		{"", "bücher.test", "xn--bcher-kva.test", "", "xn--bcher-kva.test in deny"},
		{"a.test", "10.0.0.0/8", "a.test", "", ""},
		{"a.test", "10.0.0.0/8", "a.test", "10.0.0.1", "10.0.0.0/8 in deny"},
		{"10.0.0.0/8", "*.test", "a.test", "10.0.0.1", "*.test in deny"},
		{"10.0.0.0/8", "", "a.test", "", ""},
		{"10.0.0.0/8", "", "a.test", "11.0.0.1", "nothing in allow"},
		{"10.0.0.0/8", "", "a.test", "64:ff9b::a00:1", ""},
		{"10.0.0.0/8", "", "a.test", "2002:a00:1::1", "nothing in allow"},
		{"", "10.0.0.1", "a.test", "::ffff:10.0.0.1", "10.0.0.1 in deny"},
		{"", "::ffff:10.0.0.1", "a.test", "64:ff9b::a00:1", "10.0.0.1 in deny"},
		{"", "10.0.0.1", "a.test", "2002:a00:1::1", "10.0.0.1 in deny"},
		{"", "fd00::/8", "a.test", "fd00::1%eth0", "fd00::/8 in deny"},
		{"", "[fd00::/8]:443", "a.test", "fd00::1", "[fd00::/8]:443 in deny"},
		{"*:443", "*:25 a.test:80", "a.test", "10.0.0.1", ""},
		{"10.0.0.0/8:80", "", "a.test", "", "nothing in allow"},
	} {
		address, _ := netip.ParseAddr(c.address)
		err := NewLists(listOf(t, "deny", c.deny), listOf(t, "allow", c.allow)).Check(c.host, address, 443)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestListsThatDifferHaveDifferentKeys(t *testing.T) {
	keys := map[string]bool{"": true}
	for _, list := range []List{
		listOf(t, "allow", "a.test"), listOf(t, "deny", "a.test"), listOf(t, "deny", "a.test:80"), listOf(t, "deny", "10.0.0.0/8"), listOf(t, "deny", "10.0.0.0/9"),
	} {
		key := string(Policy{Lists: NewLists(list)}.AppendKey(nil))
		if keys[key] {
			t.Errorf("%v shares a key", list)
		}
		keys[key] = true
	}
}

func FuzzParseEntry(f *testing.F) {
	for _, text := range []string{"", "*", "*:25", "*.Bücher.test.:80", "10.1.2.3/8:1", "[::1]:80", "[::ffff:1.2.3.4]", "::ffff:0:0/96", "fe80::1%a", "[[::1]]", "a:", ":1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if entry, err := ParseEntry(text); err == nil {
			if again, err := ParseEntry(entry.String()); again != entry || err != nil {
				t.Errorf("%q is %v, which reads back as %v, %v", text, entry, again, err)
			}
		}
	})
}

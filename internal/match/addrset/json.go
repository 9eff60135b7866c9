package addrset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxDepth = 16

// entryKeys are those, as tenant.Plain has them, whose values must be entries.
var entryKeys = []string{"ipv4prefix", "ipv6prefix", "ipprefix", "prefix", "prefixes", "addressprefixes", "cidr", "ip", "ipaddress", "address", "addresses", "network"}

// startsJSON tells an array from an address such as [2001:db8::1]:80.
func startsJSON(text string) bool {
	return text[0] == '{' || text[0] == '[' && len(text) > 1 && strings.ContainsAny(text[1:2], "\"{] \t\r\n")
}

// jsonReader takes the entries from one value.
type jsonReader struct {
	*Builder
	*json.Decoder
	// isList says that the value is known for a list, or a part of one, even with no entries.
	isList bool
}

// readJSON reads the value that text starts with. It returns where that ends, or where it is wrong.
func (b *Builder) readJSON(text string) (used int, err error) {
	r, before := jsonReader{Builder: b, Decoder: json.NewDecoder(strings.NewReader(text))}, b.Entries()
	r.UseNumber()
	err = r.value("addresses", false, 0)
	if _, bad := errors.AsType[*json.SyntaxError](err); bad {
		err = fmt.Errorf("the JSON is not valid (%w); download the list again", err)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the JSON is cut short; download the list again")
	} else if err == nil && b.Entries() == before && !r.isList {
		return 0, errors.New(`the JSON has no addresses, and may be an error that was saved in place of the list; put them in an array, or under "cidr", "ip", "ipv4Prefix" or "ipv6Prefix"`)
	}
	return int(r.InputOffset()), err
}

// value takes the strings under entryKeys, and those in any array that are entries.
func (r *jsonReader) value(key string, inArray bool, depth int) error {
	token, err := r.Token()
	if err != nil {
		return err
	}
	if text, ok := token.(string); ok {
		r.isList = r.isList || key == "type" && text == "metadata" // Spamhaus's last line
		if slices.Contains(entryKeys, key) {
			return r.Add(text)
		}
		if s, ok := parseEntry(text); ok && inArray {
			return r.add(s)
		}
	}
	opening, nested := token.(json.Delim)
	if !nested {
		return nil
	}
	if depth == maxDepth {
		return fmt.Errorf("the JSON is nested over %d deep; flatten it, or list one address on each line", maxDepth)
	}
	r.isList = r.isList || opening == '[' && !r.More() && slices.Contains(entryKeys, key)
	for r.More() {
		if opening == '{' {
			if token, err = r.Token(); err != nil {
				return err
			}
			key, _ = token.(string)
			key = tenant.Plain(key)
		}
		if err := r.value(key, opening == '[', depth+1); err != nil {
			return err
		}
	}
	_, err = r.Token()
	return err
}

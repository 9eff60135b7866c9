package arm

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"math/bits"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
)

func encodingFunctions() map[string]function {
	change := func(f func(string) string) function {
		return function{takes: "s", run: func(c *call) *Value { return c.str(f(c.text(0))) }}
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return map[string]function{
		"base64":         change(encode),
		"base64ToString": {takes: "s", run: func(c *call) *Value { return fromBase64(c, c.text(0)) }},
		"base64ToJson":   {takes: "s", run: func(c *call) *Value { return fromJSON(c, fromBase64(c, c.text(0))) }},
		"json":           {takes: "s", mode: splices, run: func(c *call) *Value { return fromJSON(c, c.args[0]) }},
		"dataUri":        change(func(text string) string { return "data:text/plain;charset=utf8;base64," + encode(text) }),
		"dataUriToString": {takes: "s", run: func(c *call) *Value {
			head, data, ok := strings.Cut(c.text(0), ",")
			if !ok || !strings.HasPrefix(head, "data:") {
				return c.fail("%s is no data URI; give one that begins with data:", c.args[0])
			}
			if strings.HasSuffix(head, ";base64") {
				return fromBase64(c, data)
			}
			return c.str(percentDecode(data))
		}},
		"uri":                  {takes: "ss", mode: splices, run: uri},
		"uriComponent":         change(func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }),
		"uriComponentToString": change(percentDecode),
		"uniqueString":         hashFunction(uniqueString),
		"guid": hashFunction(func(text string) string {
			return uuid.NewSHA1(uuid.MustParse("11fb06fb-712d-4ddd-98c7-e71bbd588830"), []byte(text)).String()
		}),
		"newGuid": {run: func(c *call) *Value {
			return c.placeholder(&stem{name: c.name, about: "new at each deployment", isText: true})
		}},
	}
}

func percentDecode(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func fromBase64(c *call, text string) *Value {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return c.fail("%s is not base64; encode it", c.args[0])
	}
	return c.str(string(data))
}

func fromJSON(c *call, text *Value) *Value {
	if text.kind == Failed {
		return text
	}
	c.spend(len(text.text) / itemsPerStep)
	v, err := parseJSON("", text.text)
	switch {
	case err == nil:
		return adopt(c, v)
	case text.kind == Unknown:
		return c.blocked(c.name, text)
	}
	return c.fail("the argument of %s is not JSON at its line %d, column %d: %s", c.name, err.Pos.Line, err.Pos.Column, err.Message)
}

// adopt rebuilds parsed JSON at the place of the call, with its marks.
func adopt(c *call, v *Value) *Value {
	switch v.kind {
	case String:
		return c.spliced(v.text)
	case Array:
		items := make([]*Value, len(v.items))
		for i, item := range v.items {
			items[i] = adopt(c, item)
		}
		return c.array(items)
	case Object:
		all := members(v)
		for i, m := range all {
			all[i].value = adopt(c, m.value)
		}
		return c.object(all...)
	}
	return c.scalar(v.kind, v.text)
}

// uri puts a relative address in place of what follows the base's last slash.
func uri(c *call) *Value {
	base, relative := c.text(0), c.text(1)
	if c.args[0].kind == Unknown && !strings.HasSuffix(base, "/") {
		return c.blocked(c.name, c.args...)
	}
	_, afterScheme, _ := strings.Cut(base, "//")
	if strings.Contains(afterScheme, "/") || strings.HasSuffix(base, "/") {
		base = base[:strings.LastIndex(base, "/")]
	}
	return c.spliced(base + "/" + strings.TrimPrefix(relative, "/"))
}

// hashFunction makes uniqueString or guid. A hash of something Unknown is a
// placeholder of its own, since its result is easier to look up than its input.
func hashFunction(hash func(string) string) function {
	return function{takes: "s*", mode: copes, run: func(c *call) *Value {
		size := 0
		for _, arg := range c.args {
			size += arg.size
		}
		c.spend(size / itemsPerStep)
		text, secret := strings.Join(c.texts(), "-"), slices.ContainsFunc(c.args, (*Value).Secret)
		s := &stem{name: c.name, about: "a hash of " + quote(text), isText: true}
		if secret {
			s.about = "a hash of a secure value"
		}
		if text == c.root.target.id() {
			s.about = "a hash of the id of where the template is deployed"
		} else {
			s.name += "-" + digest(text)[:6]
		}
		if c.unsettled() || c.setting(s.name) != nil {
			return c.placeholder(s)
		}
		return c.str(hash(text))
	}}
}

// uniqueString is Azure's: MurmurHash3 in two lanes of 32 bits, in base 32.
func uniqueString(text string) string {
	const c1, c2 = 0x239b961b, 0xab0e9789
	var h1, h2 uint32
	for data := []byte(text); len(data) > 0; {
		var block [8]byte
		n := copy(block[:], data)
		data = data[n:]
		h1 ^= bits.RotateLeft32(binary.LittleEndian.Uint32(block[:])*c1, 15) * c2
		if n == len(block) {
			h1 = (bits.RotateLeft32(h1, 19)+h2)*5 + 0x561ccd1b
		}
		h2 ^= bits.RotateLeft32(binary.LittleEndian.Uint32(block[4:])*c2, 17) * c1
		if n == len(block) {
			h2 = (bits.RotateLeft32(h2, 13)+h1)*5 + 0x0bcaa747
		}
	}
	h1, h2 = h1^uint32(len(text)), h2^uint32(len(text))
	h1 += h2
	h1, h2 = avalanche(h1), avalanche(h2+h1)
	h1 += h2
	sum := binary.BigEndian.AppendUint64(nil, uint64(h2+h1)<<32|uint64(h1))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum)[:13])
}

func avalanche(h uint32) uint32 {
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}

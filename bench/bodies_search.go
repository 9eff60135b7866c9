//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// payload is a request's body. An endless one repeats its text.
type payload struct {
	contentType, text string
	endless           bool
}

type repeater struct {
	text string
	at   int
}

func (r *repeater) Read(into []byte) (int, error) {
	for i := range into {
		into[i], r.at = r.text[r.at], (r.at+1)%len(r.text)
	}
	return len(into), nil
}

// orderList is an ordinary API's body, with 7 values for each order.
func orderList(orders int) payload {
	list := make([]object, orders)
	for i := range list {
		list[i] = object{
			"id": 1000 + i, "sku": fmt.Sprintf("AB-%05d", 7*i), "price": float64(i%90) + 0.99, "gift": i%5 == 0,
			"buyer": object{"name": "Customer " + strconv.Itoa(i), "email": fmt.Sprintf("c%d@shop.example", i)}, "note": "Leave it at the door, please.",
		}
	}
	return payload{contentType: "application/json", text: object{"orders": list}.String()}
}

const partsType = "multipart/form-data; boundary=b"

func onePart(name, value string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
}

type bodyFormat struct {
	name, contentType, opening, closing string
	field                               func(name, value string) string
}

var bodyFormats = []bodyFormat{
	{"form", "application/x-www-form-urlencoded", "", "", func(name, value string) string { return name + "=" + url.QueryEscape(value) + "&" }},
	{"JSON", "application/json", "{", `"":0}`, func(name, value string) string {
		quoted, _ := json.Marshal(value)
		return `"` + name + `":` + string(quoted) + ","
	}},
	{"XML", "text/xml", "<a>", "</a>", func(_, value string) string { return "<b>" + html.EscapeString(value) + "</b>" }},
	{"multipart", partsType, "", "--b--\r\n", onePart},
}

// hostileWords begin what the heaviest patterns look for, or make work for transformations.
var hostileWords = []string{
	"a", " ", "'", `"`, "`", "(", "((", ";", "|", "$(", "${", "{{", "\\", "/*", "../", "%25", "%u00", "&#x", "é", "\n", "=", "1", "0x", "@",
	"<a ", "<a on", " or ", "select ", "union ", "1,", "http://", "javascript", "c'a't ", "eval", "<?", "QUJD",
}

// recipe makes a body of any size from words, in a seeded order that defeats any cache.
type recipe struct {
	format bodyFormat
	words  []string
	// length is that of each value, and zero makes a few that fill the body.
	length int
}

func (r recipe) String() string {
	shape := "long values"
	if r.length > 0 {
		shape = fmt.Sprintf("values of %d bytes or more", r.length)
	}
	return r.format.name + ", " + shape
}

// These keep a large body within the limit on fields, past which it would be refused cheaply.
const mostValues, mostParts = 64_000, 4000

func (r recipe) fill(size int) payload {
	random, text := rand.New(rand.NewPCG(1, 1)), []byte(r.format.opening)
	length := max(cmp.Or(r.length, size/4), size/mostValues)
	if r.format.contentType == partsType {
		length = max(length, size/mostParts)
	}
	for i := 0; ; i++ {
		var value strings.Builder
		for value.Len() < length {
			value.WriteString(r.words[random.IntN(len(r.words))])
		}
		name, room := "f"+strconv.Itoa(i), size-len(text)-len(r.format.closing)
		field, last := r.format.field(name, value.String()), false
		for rest := value.String(); len(field) > room && rest != ""; last = true {
			rest = strings.ToValidUTF8(rest[:len(rest)*3/4], "")
			field = r.format.field(name, rest)
		}
		if len(field) <= room {
			text = append(text, field...)
		}
		if last {
			return payload{contentType: r.format.contentType, text: string(text) + r.format.closing}
		}
	}
}

// searchSize is small enough that no candidate is stopped by the budget, which would hide its cost.
const searchSize = 32 << 10

// searchBodies climbs to the costliest words, and returns the costliest shape of them in each format.
func (l *lab) searchBodies(cost func(payload) (time.Duration, error)) (found []recipe, err error) {
	var best recipe
	var most time.Duration
	try := func(r recipe) {
		var cpu time.Duration
		if err == nil {
			cpu, err = cost(r.fill(searchSize))
		}
		if cpu > most {
			best, most = r, cpu
		}
	}
	try(recipe{bodyFormats[0], hostileWords, 0})
	most = 0 // that was the compiler's
	try(best)
	for _, word := range hostileWords {
		try(recipe{bodyFormats[0], []string{word}, 0})
	}
	random := rand.New(rand.NewPCG(l.Seed, 0))
	for range l.Mutations {
		words := []string{hostileWords[random.IntN(len(hostileWords))]}
		for _, word := range best.words {
			if random.IntN(5) > 0 {
				words = append(words, word)
			}
		}
		try(recipe{best.format, words, 0})
	}
	words := best.words
	progress("the costliest words: %q", words)
	for _, format := range bodyFormats {
		most = 0
		for _, length := range []int{0, 12, 64, 1000} {
			try(recipe{format, words, length})
			try(recipe{format, hostileWords, length})
		}
		found = append(found, best)
	}
	// One long value is a piece of work that cannot be divided, whatever it costs in all.
	return append(found, recipe{bodyFormat{"one field", bodyFormats[0].contentType, "a=", "", func(_, value string) string { return url.QueryEscape(value) }}, words, 0}), err
}

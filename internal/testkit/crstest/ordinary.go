package crstest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Host is where ordinary requests go.
const Host = "shop.example.com"

// words has none of SQL, which the rules would take some of their random orders for.
var words = strings.Fields(`blue wool jacket kitchen lamp garden chair summer linen shirt oak shelf small travel bag winter boots cotton towel steel
	bottle leather belt ceramic bowl please deliver around noon thanks the parcel was late but fine so my neighbour has a spare`)

func phrase(random *rand.Rand, count int, between string) string {
	picked := make([]string, count)
	for i := range picked {
		picked[i] = words[random.IntN(len(words))]
	}
	return strings.Join(picked, between)
}

// Ordinary returns a browser's GET. Its path, query, referer and cookies are new each time,
// as if no visitor came twice, and its user agent is one of some eighty.
func Ordinary(random *rand.Rand) Request {
	r := Request{Method: "GET", Version: "HTTP/1.1"}
	accept, destination, mode := "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8", "document", "navigate"
	switch random.IntN(4) {
	case 0:
		r.Target = fmt.Sprintf("/search?q=%s&page=%d&sort=price", phrase(random, 3, "+"), random.IntN(20))
	case 1:
		r.Target = fmt.Sprintf("/products/%d/%s?utm_source=newsletter&variant=%d", random.IntN(1e6), phrase(random, 3, "-"), random.IntN(1e4))
	case 2:
		r.Target = fmt.Sprintf("/api/v2/stock?item=%d&currency=EUR", random.IntN(1e6))
		accept, destination, mode = "application/json", "empty", "cors"
	default:
		r.Target = fmt.Sprintf("/assets/%s.%08x.js", phrase(random, 1, ""), random.Uint32())
		accept, destination, mode = "*/*", "script", "no-cors"
	}
	agent := fmt.Sprintf([]string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36",
		"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (X11; Linux x86_64; rv:%[1]d.0) Gecko/20100101 Firefox/%[1]d.0",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) CriOS/%d.0 Mobile/15E148 Safari/604.1",
	}[random.IntN(4)], 120+random.IntN(20))
	r.Header = [][2]string{
		{"Host", Host}, {"User-Agent", agent}, {"Accept", accept}, {"Accept-Encoding", "gzip, deflate, br, zstd"},
		{"Accept-Language", []string{"en-US,en;q=0.9", "de-DE,de;q=0.9,en;q=0.7", "fr-FR,fr;q=0.8"}[random.IntN(3)]},
		{"Referer", "https://" + Host + "/categories/" + phrase(random, 2, "-")},
		{"Cookie", fmt.Sprintf("session=%016x%016x; _ga=GA1.2.%d.%d; theme=dark", random.Uint64(), random.Uint64(), random.IntN(1e9), 17e8+random.IntN(1e8))},
		{"Sec-Fetch-Dest", destination}, {"Sec-Fetch-Mode", mode}, {"Sec-Fetch-Site", "same-origin"},
	}
	return r
}

// Bare returns an Ordinary request with no query and no cookies, which leaves the rules least to do.
func Bare(random *rand.Rand) Request {
	r := Ordinary(random)
	r.Target, _, _ = strings.Cut(r.Target, "?")
	r.Header = slices.DeleteFunc(r.Header, func(line [2]string) bool { return line[0] == "Cookie" })
	return r
}

// Form returns a browser's post of a form with five fields.
func Form(random *rand.Rand) Request {
	r := Ordinary(random)
	r.Target = "/checkout/address"
	r.post("application/x-www-form-urlencoded", url.Values{
		"name": {phrase(random, 2, " ")}, "email": {phrase(random, 2, ".") + "@example.org"}, "postcode": {strconv.Itoa(random.IntN(1e5))},
		"note": {phrase(random, 15, " ")}, "token": {fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())},
	}.Encode())
	return r
}

// JSON returns a browser's post of an order with so many items, of about 70 bytes each.
func JSON(random *rand.Rand, items int) Request {
	r, order := Ordinary(random), make([]map[string]any, items)
	for i := range order {
		order[i] = map[string]any{"item": random.IntN(1e6), "title": phrase(random, 5, " "), "quantity": 1 + random.IntN(5)}
	}
	r.Target = "/api/v2/orders"
	r.post("application/json", asJSON(map[string]any{"currency": "EUR", "items": order}))
	return r
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // they are all plain values
	return string(text)
}

func (r *Request) post(contentType, body string) {
	r.Method, r.Body = "POST", []byte(body)
	r.Header = append(r.Header, [2]string{"Content-Type", contentType}, [2]string{"Content-Length", strconv.Itoa(len(body))})
}

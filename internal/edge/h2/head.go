package h2

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// appendFields appends decoded fields, whose names and values the framer has
// checked. Cookies become one field again, as HTTP/1 needs.
func appendFields(header message.Header, fields []hpack.HeaderField) message.Header {
	cookie := -1
	for _, f := range fields {
		field := message.NewField(view(f.Name), message.TrimSpace(view(f.Value)))
		if field.Known == message.Cookie && cookie >= 0 {
			header[cookie].Value = append(append(header[cookie].Value, "; "...), field.Value...)
			continue
		}
		if field.Known == message.Cookie {
			// With no room to spare, the first append copies.
			cookie, field.Value = len(header), slices.Clip(field.Value)
		}
		header = append(header, field)
	}
	return header
}

// read fills in the request, or the reason to refuse it. It reports false for one
// that HTTP/2 itself calls malformed.
func (x *exchange) read(f *http2.MetaHeadersFrame) bool {
	request := &x.request
	request.Version, request.Length = message.HTTP2, message.UnknownLength
	request.Method, request.Target, request.Host = view(f.PseudoValue("method")), view(f.PseudoValue("path")), view(f.PseudoValue("authority"))
	request.Header = appendFields(request.Header, f.RegularFields())
	x.body.ended, x.body.expected = f.StreamEnded(), message.UnknownLength
	if f.Truncated || len(request.Header) > message.MaxFields || headSize(request) > message.MaxHead {
		x.failure = message.Refusal(message.HeadTooLarge, "the request head is over 64 KiB or 500 lines")
		return true
	}
	complete := request.Is("CONNECT") || len(request.Target) > 0 && f.PseudoValue("scheme") != ""
	if !complete || !httpguts.ValidHeaderFieldName(f.PseudoValue("method")) ||
		f.PseudoValue("status") != "" || f.PseudoValue("protocol") != "" || !x.readHopFields() {
		return false
	}
	if x.body.expected = request.Length; x.body.ended && request.Length > 0 {
		return false
	}
	if x.body.ended || request.Length == 0 {
		request.Length, request.ExpectsContinue = 0, false
	} else {
		request.Body = &x.body
	}
	if x.failure == nil {
		x.failure = message.CheckTarget(request.Method, request.Target)
	}
	request.Header, request.Hop = request.Header.Split()
	return true
}

func headSize(request *message.Request) int {
	size := len(request.Method) + len(request.Target) + len(request.Host)
	for i := range request.Header {
		size += len(request.Header[i].Name) + len(request.Header[i].Value)
	}
	return size
}

func (x *exchange) readHopFields() bool {
	request := &x.request
	for _, field := range request.Header {
		switch field.Known {
		case message.Connection, message.KeepAlive, message.TransferEncoding, message.Upgrade:
			return false
		case message.TE:
			if request.AcceptsTrailers = message.EqualFold(field.Value, "trailers"); !request.AcceptsTrailers {
				return false
			}
		case message.ContentLength:
			length, err := strconv.ParseUint(string(field.Value), 10, 63)
			if err != nil || request.SaysLength {
				return false
			}
			request.Length, request.SaysLength = int64(length), true
		case message.Host:
			if len(request.Host) == 0 {
				request.Host = field.Value
			} else if !bytes.EqualFold(request.Host, field.Value) {
				return false
			}
		case message.Expect:
			if request.ExpectsContinue = message.EqualFold(field.Value, "100-continue"); !request.ExpectsContinue {
				x.failure = message.ErrExpectation
			}
		default:
		}
	}
	return true
}

// encoder writes header blocks that use HPACK's static table and Huffman code, but
// no dynamic table. A block then suits any connection at any time, and one tenant's
// fields cannot be guessed from the size of another's on the same connection.
type encoder struct {
	hpack *hpack.Encoder
	block []byte
	text  []byte
}

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.hpack = hpack.NewEncoder(e)
	e.hpack.SetMaxDynamicTableSizeLimit(0)
	e.field("", nil) // carries off the notice of the table's new size
	return e
}}

func (e *encoder) Write(p []byte) (int, error) {
	e.block = append(e.block, p...)
	return len(p), nil
}

// borrowed returns text as a string, for a callee that does not keep it.
func borrowed(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func (e *encoder) field(name string, value []byte) {
	_ = e.hpack.WriteField(hpack.HeaderField{Name: name, Value: borrowed(value)}) // Write never fails
}

func (e *encoder) number(name string, value int64) {
	e.text = strconv.AppendInt(e.text[:0], value, 10)
	e.field(name, e.text)
}

func (e *encoder) header(header message.Header) {
	for i := range header {
		e.text = append(e.text[:0], header[i].Name...)
		for j, c := range e.text {
			if 'A' <= c && c <= 'Z' {
				e.text[j] = c + 'a' - 'A'
			}
		}
		e.field(borrowed(e.text), header[i].Value)
	}
}

func getEncoder(block []byte) *encoder {
	e := encoders.Get().(*encoder)
	e.block = block
	return e
}

func (e *encoder) finish() (block []byte) {
	block, e.block = e.block, nil
	encoders.Put(e)
	return block
}

func appendHead(block []byte, response *message.Response) []byte {
	e := getEncoder(block)
	e.number(":status", int64(response.Status))
	if e.header(response.Header); response.Status < 200 {
		return e.finish()
	}
	if response.Length != message.UnknownLength && response.Status != http.StatusNoContent {
		e.number("content-length", response.Length)
	}
	if response.Header.Get(message.Date) == nil {
		e.text = time.Now().UTC().AppendFormat(e.text[:0], http.TimeFormat)
		e.field("date", e.text)
	}
	return e.finish()
}

func appendTrailer(block []byte, trailer message.Header) []byte {
	e := getEncoder(block)
	e.header(trailer)
	return e.finish()
}

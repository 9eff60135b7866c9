package h1

import (
	"net/http"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// chunkOverhead is room for a chunk's framing and the last chunk.
const chunkOverhead = 32

func appendField(out []byte, name string, value []byte) []byte {
	return append(append(append(append(out, name...), ": "...), value...), "\r\n"...)
}

func appendFields(out []byte, header message.Header) []byte {
	for i := range header {
		out = append(append(append(append(out, header[i].Name...), ": "...), header[i].Value...), "\r\n"...)
	}
	return out
}

func appendLength(out []byte, length int64) []byte {
	return append(strconv.AppendInt(append(out, "Content-Length: "...), length, 10), "\r\n"...)
}

func appendUpgrade(out, protocol []byte) []byte {
	return appendField(append(out, "Connection: Upgrade\r\n"...), "Upgrade", protocol)
}

// appendStatus appends a response's status line and end-to-end fields.
func appendStatus(out []byte, response *message.Response) []byte {
	out = append(strconv.AppendInt(append(out, "HTTP/1.1 "...), int64(response.Status), 10), ' ')
	if len(response.Reason) > 0 {
		out = append(out, response.Reason...)
	} else {
		out = append(out, http.StatusText(response.Status)...)
	}
	out = appendFields(append(out, "\r\n"...), response.Header)
	if response.Status >= 200 && response.Header.Get(message.Date) == nil {
		out = append(time.Now().UTC().AppendFormat(append(out, "Date: "...), http.TimeFormat), "\r\n"...)
	}
	return out
}

// AppendClosing appends a whole response after which the connection closes.
func AppendClosing(out []byte, response *message.Response, body []byte) []byte {
	out = appendLength(appendStatus(out, response), response.Length)
	return append(append(out, "Connection: close\r\n\r\n"...), body...)
}

// body writes a piece of the current message's body.
func (w *writer) body(piece []byte) error {
	if len(piece) == 0 {
		return nil
	}
	if w.chunked {
		w.pending = append(strconv.AppendInt(w.room(), int64(len(piece)), 16), "\r\n"...)
	}
	if len(w.pending)+len(piece)+chunkOverhead <= largeBuffer {
		w.pending = append(w.room(), piece...)
	} else {
		if err := w.flush(); err != nil {
			return err
		}
		if _, err := w.sink.Write(piece); err != nil {
			return err
		}
	}
	if w.chunked {
		w.pending = append(w.room(), "\r\n"...)
	}
	return nil
}

// end finishes the current message and sends what is pending. Only a chunked
// body can carry a trailer.
func (w *writer) end(trailer message.Header) error {
	if w.chunked {
		w.pending = append(appendFields(append(w.room(), "0\r\n"...), trailer), "\r\n"...)
		w.chunked = false
	}
	return w.flush()
}
